"""Small models with CrazyAra's tensors."""

import numpy as np
import onnx

from batchmate.nn.onnx.graph import Graph

WDL_LOGITS = np.log([0.1, 0.3, 0.6])  # loss, draw, win


def write_model(path, *, planes=39, logits=4864, batch="batch_size", extras=(), named=True):
    """Its value is tanh(our men - their men) / 2. `logits` is the policy, or just its length."""
    graph = Graph("crazyara")
    cells = graph.reshape(graph.input("data", planes, 8, 8), -1, 64 * planes)
    signs = np.zeros((planes, 64))
    signs[:6], signs[6:12] = 1, -1
    lead = graph.node("MatMul", cells, signs.reshape(-1, 1))
    value = graph.node("Mul", graph.node("Tanh", lead), 0.5)
    graph.output("value_out" if named else "first", value, 1)

    def constant_output(name, values):
        graph.output(
            name, graph.node("Gemm", lead, np.zeros((1, len(values))), values), len(values)
        )

    policy = np.zeros(logits) if isinstance(logits, int) else logits
    constant_output("policy_out" if named else "second", policy)
    outputs = {
        "wdl_out": WDL_LOGITS,
        "plys_to_end_out": np.array([0.42]),
        "auxiliary_out": np.append(WDL_LOGITS, 0.42),
    }
    for name in extras:
        constant_output(name, outputs[name])
    model = graph.finish({})
    for port in (*model.graph.input, *model.graph.output):
        axis = port.type.tensor_type.shape.dim[0]
        setattr(axis, "dim_value" if isinstance(batch, int) else "dim_param", batch)
    onnx.save(model, path)
    return path
