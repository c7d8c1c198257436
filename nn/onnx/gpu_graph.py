"""A network's graph as every GPU provider runs it, with no node that must stay on the CPU."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from batchmate.nn.families.family import GpuForm
from batchmate.nn.onnx.precision import narrow, parse_model
from batchmate.nn.onnx.rewriting import Rewriter, attributes

SELU_ALPHA, SELU_GAMMA = 1.6732632423543772, 1.0507009873554805
WEIGHTS_APART_FROM_INPUTS = 4  # the first version of ONNX's format to allow that


def gpu_graph(
    source: Path | bytes, form: GpuForm, precision: str, rows: int | str
) -> onnx.ModelProto:
    """Its tensors are those of the form's batch. `rows` is a number of positions, or its name."""
    model = _suited_to_webgpu(parse_model(source))
    model.ir_version = max(model.ir_version, WEIGHTS_APART_FROM_INPUTS)
    if precision == "fp16":
        model = narrow(model)
    graph, batch = Rewriter(model), form.new_batch(1)
    form.rewrite(graph, batch)
    outputs = {port.name for port in model.graph.output}
    del model.graph.input[:], model.graph.output[:]
    for name, array in batch.tensors(1).items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        ports = model.graph.output if name in outputs else model.graph.input
        ports.append(helper.make_tensor_value_info(name, element, [rows, *array.shape[1:]]))
    return graph.rewrite(lambda node: False)


def _suited_to_webgpu(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = Rewriter(model)

    def replace(node: onnx.NodeProto) -> bool:
        if node.op_type == "Conv" and graph.is_weight(node.input[1]):
            _even_out_channels(graph, node)
        elif node.op_type == "Selu":  # WebGPU has none, but it is Elu scaled.
            given = attributes(node)
            elu = graph.node("Elu", node.input[0], alpha=given.get("alpha", SELU_ALPHA))
            gamma = np.float32(given.get("gamma", SELU_GAMMA))
            graph.node("Mul", elu, gamma, to_name=node.output[0])
        return node.op_type == "Selu"

    return graph.rewrite(replace)


def _even_out_channels(graph: Rewriter, convolution: onnx.NodeProto) -> None:
    """Over an odd number of channels, as CrazyAra's 39, WebGPU's plugin 0.4 gives wrong sums.

    So the first few are read again, with weights of zero.
    """
    kernels = graph.weight(convolution.input[1])
    count = kernels.shape[1]
    if count % 2 and attributes(convolution).get("group", 1) == 1:
        channels = np.arange(count + -count % 4, dtype=np.int32)
        convolution.input[0] = graph.node("Gather", convolution.input[0], channels % count, axis=1)
        padded = kernels[:, channels % count]
        padded[:, count:] = 0
        convolution.input[1] = graph.constant(padded)
