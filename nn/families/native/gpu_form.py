"""The native network's table of bytes as floats: no GPU provider has integer operators for it."""

from typing import TYPE_CHECKING

import numpy as np

from batchmate.nn.encoding.batch import Batch

if TYPE_CHECKING:
    from batchmate.nn.onnx.rewriting import Rewriter


def sum_in_floats(graph: "Rewriter", batch: Batch) -> None:
    """The sums are of small whole numbers, so they stay exact."""
    from onnx import TensorProto

    for node in graph.nodes:
        if node.op_type == "Gather" and graph.is_weight(node.input[0]):
            table = graph.weight(node.input[0])
            if table.dtype == np.int8:
                node.input[0] = graph.constant(table.astype(np.float32))
        elif node.op_type == "MatMulInteger":
            node.op_type = "MatMul"
            node.input[0] = graph.node("Cast", node.input[0], to=TensorProto.FLOAT)
