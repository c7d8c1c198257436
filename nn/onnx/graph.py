"""Writes an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

OPSET = 17  # the first with LayerNormalization
IR_VERSION = 8


class Graph:
    """Values are known by name. Where a node's input is an array, it becomes a weight."""

    def __init__(self, name: str) -> None:
        self._model = helper.make_model(
            helper.make_graph([], name, [], []),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="Batchmate",
        )
        self._graph = self._model.graph

    def input(self, name: str, *shape: int) -> str:
        self._graph.input.append(_port(name, shape))
        return name

    def output(self, name: str, value: str, *shape: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name], name))
        self._graph.output.append(_port(name, shape))

    def constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        name = f"weight{len(self._graph.initializer)}"
        dtype = np.float32 if array.dtype.kind == "f" else np.int64
        self._graph.initializer.append(numpy_helper.from_array(array.astype(dtype), name))
        return name

    def node(
        self, operator: str, *inputs: str | NDArray[Any] | float | list[int], **attributes: Any
    ) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        return self.node("Reshape", value, list(shape))

    def slice(self, value: str, axis: int, start: int, stop: int) -> str:
        return self.node("Slice", value, [start], [stop], [axis])

    def finish(self, metadata: Mapping[str, str]) -> onnx.ModelProto:
        helper.set_model_props(self._model, dict(metadata))
        return self._model


def _port(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", *shape])
