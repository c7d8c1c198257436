"""Turns an ONNX model's 16-bit floats into 32-bit ones, and back."""

import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from batchmate.nn.cache import content_of

_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def parse_model(source: Path | bytes) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(content_of(source))


def widen(model: onnx.ModelProto) -> onnx.ModelProto:
    """Make all of it fp32, in place. Inputs and outputs change too."""
    graph = model.graph
    for tensor in graph.initializer:
        _widen_tensor(tensor)
    for port in (*graph.input, *graph.output, *graph.value_info):
        if port.type.tensor_type.elem_type in _HALVES:
            port.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for attribute in node.attribute:
            _widen_tensor(attribute.t)
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i in _HALVES:
                attribute.i = TensorProto.FLOAT
    return model


def _widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type in _HALVES:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def narrow(model: onnx.ModelProto) -> onnx.ModelProto:
    """Compute in fp16, between inputs and outputs that stay fp32."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with warnings.catch_warnings(action="ignore"):
        narrowed: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True)
    OnnxModel.graph_topological_sort(narrowed.graph)  # The casts were put at the end.
    return narrowed
