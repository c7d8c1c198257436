"""What the trainer needs from a kind of network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor, nn

from batchmate.nn.encoding.batch import Batch
from batchmate.nn.onnx.graph import Graph

Arrays = dict[str, NDArray[Any]]
Tensors = Mapping[str, Tensor]
Forward = Callable[[Tensors], tuple[Tensor, Tensor]]


class NamedGraph(Graph):
    """A graph whose weights keep their names and types, so that training can go on from it."""

    def weight(self, name: str, values: NDArray[Any] | Tensor) -> str:
        array = values.detach().cpu().numpy() if isinstance(values, Tensor) else values
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def dense(self, name: str, layer: nn.Linear, value: str, addend: str | None = None) -> str:
        """A layer with no bias of its own takes `addend` in its place."""
        weight = self.weight(f"{name}.weight", layer.weight)
        bias = addend or self.weight(f"{name}.bias", layer.bias)
        return self.node("Gemm", value, weight, bias, transB=1)

    def typed_input(self, name: str, dtype: type, *shape: int | str) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element, ["N", *shape]))
        return name

    def ragged_output(self, name: str, value: str, axis: str) -> None:
        self.output(name, value, 0)
        self._graph.output[-1].type.tensor_type.shape.dim[1].dim_param = axis


class Architecture(nn.Module, ABC):
    @abstractmethod
    def new_batch(self, capacity: int) -> Batch:
        """The engine's own encoder for this kind of network."""

    @abstractmethod
    def inputs(self, batch: Batch) -> Arrays:
        """Copy from a filled batch what `forward` needs."""

    @abstractmethod
    def forward(self, sample: Tensors) -> tuple[Tensor, Tensor]:
        """Given those and `counts`, return logits of win, draw and loss, and of the legal moves."""

    @abstractmethod
    def write_graph(self, graph: NamedGraph) -> dict[str, str]:
        """Add the network to `graph`, and return the metadata that its family needs."""

    @abstractmethod
    def read_weights(self, weights: Tensors) -> None:
        """Take the weights that `write_graph` named."""

    def with_fixed_weights(self) -> Forward:
        """`forward` for many samples. It holds only until the weights change."""
        return self

    def parameter_groups(self, rate: float, decay: float) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr": rate, "weight_decay": decay}]
