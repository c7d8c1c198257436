"""Replaces nodes of an existing ONNX model."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

ALIGNMENT = 1 << 16  # Windows maps files in steps of this many bytes.


class Rewriter:
    """Where a new node's input is an array, it becomes a weight of the array's own type."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.nodes = list(model.graph.node)
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
        self._weights = {weight.name: weight for weight in model.graph.initializer}
        self._written: list[onnx.NodeProto] = []
        # A model may be rewritten more than once.
        self._taken = {*self._weights, *(name for node in self.nodes for name in node.output)}

    def is_weight(self, name: str) -> bool:
        return name in self._weights

    def weight(self, name: str) -> NDArray[Any]:
        return numpy_helper.to_array(self._weights[name])

    def node(
        self,
        operator: str,
        *inputs: str | NDArray[Any] | np.generic,
        to_name: str = "",
        **attributes: Any,
    ) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = to_name or self._new_name(operator)
        self._written.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def reshape(self, name: str, *shape: int) -> str:
        return self.node("Reshape", name, np.array(shape, np.int64))

    def rewrite(self, replace: Callable[[onnx.NodeProto], bool]) -> onnx.ModelProto:
        """`replace` is given each node in order, and says whether it has written a substitute.

        What no output depends on any more is dropped.
        """
        graph = self.model.graph
        for node in self.nodes:
            if not replace(node):
                self._written.append(node)
        nodes, used = [], {port.name for port in graph.output}
        for node in reversed(self._written):
            if not used.isdisjoint(node.output):
                nodes.append(node)
                used.update(node.input)
        kept = [weight for name, weight in self._weights.items() if name in used]
        inputs = [port for port in graph.input if port.name not in self._weights]
        graph.CopyFrom(helper.make_graph(nodes[::-1], graph.name, inputs, graph.output, kept))
        return self.model

    def constant(self, values: NDArray[Any] | np.generic) -> str:
        name = self._new_name("weight")
        self._weights[name] = numpy_helper.from_array(np.asarray(values), name)
        return name

    def _new_name(self, kind: str) -> str:
        names = (f"rewritten/{kind}{number}" for number in itertools.count(len(self._taken)))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def split_off_weights(model: onnx.ModelProto, weights_file: str) -> tuple[bytes, bytes]:
    """The model, and its large weights, which it then expects in a file of that name beside it."""
    blocks, offset = [], 0
    for tensor in model.graph.initializer:
        data = tensor.raw_data
        if len(data) >= ALIGNMENT:
            set_external_data(tensor, weights_file, offset, len(data))
            tensor.ClearField("raw_data")
            blocks.append(data + bytes(-len(data) % ALIGNMENT))
            offset += len(blocks[-1])
    return model.SerializeToString(), b"".join(blocks)
