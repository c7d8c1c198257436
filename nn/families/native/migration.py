"""Brings a file of native format 1 up to format 2, whose table has more rows after the pieces'."""

from batchmate.common.errors import ModelError
from batchmate.nn.families.native.relations import TABLE_ROWS
from batchmate.nn.onnx.signature import Model


def add_zero_rows(content: bytes) -> bytes:
    """They add nothing to a sum, so the network gives the answers that it always gave."""
    model = Model.FromString(content)
    read = {node.inputs[0] for node in model.graph.nodes if node.inputs[1:] == ["pieces"]}
    tables = [weight for weight in model.graph.weights if weight.name in read]
    if not tables or not all(table.content and table.shape for table in tables):
        raise ModelError("its table of pieces was changed after `train` wrote it")
    for table in tables:
        row_bytes = len(table.content) // max(table.shape[0], 1)
        table.content, table.shape[0] = (
            table.content.ljust(TABLE_ROWS * row_bytes, b"\0"),
            TABLE_ROWS,
        )
    return bytes(model.SerializeToString())
