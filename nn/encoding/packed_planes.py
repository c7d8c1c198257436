"""The head of a graph that takes bitboards, and spells them out as the planes of its network."""

from typing import TYPE_CHECKING

import numpy as np

from batchmate.nn.encoding.planes import PlaneBatch

if TYPE_CHECKING:
    from batchmate.nn.onnx.rewriting import Rewriter


def expand_planes(graph: "Rewriter", batch: PlaneBatch) -> None:
    """Write the network's one input, from those of a batch that packs its planes."""
    from onnx import TensorProto

    (planes,) = (port.name for port in graph.model.graph.input if not graph.is_weight(port.name))
    count = batch.plane_count
    # TensorRT casts bytes only to floats, and WebGPU has no operators for bits.
    ranks = graph.node("Cast", "bitboards", to=TensorProto.FLOAT)
    ranks = graph.node("Cast", ranks, to=TensorProto.INT32)
    rank_cells = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32)
    cells = graph.reshape(graph.node("Gather", rank_cells, ranks), -1, count, 8, 8)
    columns = np.maximum(np.arange(count, dtype=np.int32) + 1 - batch.plain_planes, 0)
    values = graph.reshape(graph.node("Gather", "values", columns, axis=1), -1, count, 1, 1)
    graph.node("Mul", cells, values, to_name=planes)
