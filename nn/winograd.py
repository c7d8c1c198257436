"""Rewrites 3x3 convolutions on the board as Winograd's F(4x4, 3x3), in plain matrix products.

That takes a quarter of the multiplications, and ONNX Runtime's CPU provider does not do it itself.
(Lavin and Gray, Fast Algorithms for Convolutional Neural Networks, 2015.)

The products need planes laid out as [rank, file, position, channel]. A tensor in that layout is a
"twin" of the original. Twins spread through every node that can take them, so a whole residual
tower is turned once on the way in and once on the way out.
"""

import numpy as np
import onnx
from numpy.typing import NDArray

from batchmate.nn.rewriting import Rewriter, attributes

POINTS = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])  # and infinity; these keep rounding small
TO_TWIN = [2, 3, 0, 1]  # its own inverse
ELEMENTWISE = ("Add", "Mul", "Relu", "Sigmoid", "Softplus", "Tanh", "HardSigmoid")


def _powers(count: int) -> NDArray[np.float64]:
    """Evaluates a polynomial with `count` coefficients at each point."""
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])


def _line_transforms() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Into and out of the two tiles of a line of 8 squares, each as [point, tile, square]."""
    inward, outward = np.zeros((6, 2, 10)), np.zeros((6, 2, 8))
    for tile in range(2):
        inward[:, tile, 4 * tile : 4 * tile + 6] = np.linalg.inv(_powers(6)).T
        outward[:, tile, 4 * tile : 4 * tile + 4] = _powers(4)
    return inward[..., 1:9], outward  # The two squares of padding are zero.


def _over_ranks(line: NDArray[np.float64]) -> NDArray[np.float32]:
    return line.reshape(12, 8).astype(np.float32)


def _over_files(line: NDArray[np.float64]) -> NDArray[np.float32]:
    """It takes both tiles of ranks at once, which leaves a point's four tiles side by side."""
    return np.asarray(np.einsum("pts,ab->patbs", line, np.eye(2)), np.float32).reshape(24, 16)


INWARD, OUTWARD = _line_transforms()


class Winograd:
    def __init__(self, model: onnx.ModelProto) -> None:
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self._shapes = {
            port.name: [axis.dim_value for axis in port.type.tensor_type.shape.dim]
            for port in (*inferred.input, *inferred.value_info)
        }
        self._graph = Rewriter(model)
        self._twins: dict[str, str] = {}
        self._computed_as_twin: set[str] = set()

    def rewrite(self) -> onnx.ModelProto:
        return self._graph.rewrite(self._replace)

    def _replace(self, node: onnx.NodeProto) -> bool:
        twin = self._compute_twin(node)
        if twin:
            self._twins[node.output[0]] = twin
            self._computed_as_twin.add(node.output[0])
            self._graph.node("Transpose", twin, perm=TO_TWIN, to_name=node.output[0])
        return bool(twin)

    def _compute_twin(self, node: onnx.NodeProto) -> str | None:
        kernel = self._plain_kernel_size(node)
        if kernel == 3:
            return self._add_bias(node, self._convolve(node))
        if self._computed_as_twin.isdisjoint(node.input):
            return None
        graph = self._graph
        if kernel == 1:
            matrix = graph.weight(node.input[1])[:, :, 0, 0].T
            return self._add_bias(node, graph.node("MatMul", self._twin(node.input[0]), matrix))
        if node.op_type == "GlobalAveragePool" and self._is_board(node.input[0]):
            squares = self._reshape(self._twin(node.input[0]), 64, -1)
            means = graph.node("MatMul", np.full((1, 64), 1 / 64, np.float32), squares)
            return self._reshape(means, 1, 1, -1, self._shapes[node.input[0]][1])
        if node.op_type in ELEMENTWISE and all(map(self._has_four_axes, node.input)):
            return graph.node(node.op_type, *map(self._twin, node.input), **attributes(node))
        return None

    def _plain_kernel_size(self, node: onnx.NodeProto) -> int | None:
        """For a convolution with fixed weights that keeps the board as it is."""
        if node.op_type != "Conv" or not all(map(self._graph.is_weight, node.input[1:])):
            return None
        settings, shape = attributes(node), self._graph.weight(node.input[1]).shape
        size = shape[-1]
        is_plain = (
            shape[2:] == (size, size)
            and settings.get("group", 1) == 1
            and {*settings.get("strides", [1]), *settings.get("dilations", [1])} == {1}
            and set(settings.get("pads", [0])) == {size // 2}
            and (size == 1 or self._is_board(node.input[0]))
        )
        return size if is_plain else None

    def _convolve(self, node: onnx.NodeProto) -> str:
        graph, kernels = self._graph, self._graph.weight(node.input[1])
        outputs, inputs = kernels.shape[:2]
        powers = _powers(3).astype(np.float32)
        matrices = np.einsum("pr,oirf,qf->pqio", powers, kernels, powers, optimize=True)
        x = self._twin(node.input[0])
        x = graph.node("MatMul", _over_ranks(INWARD), self._reshape(x, 8, -1))
        x = graph.node("MatMul", _over_files(INWARD), self._reshape(x, 6, 16, -1))
        x = graph.node("MatMul", self._reshape(x, 6, 6, -1, inputs), matrices)
        x = graph.node("MatMul", _over_files(OUTWARD).T, self._reshape(x, 6, 24, -1))
        x = graph.node("MatMul", _over_ranks(OUTWARD).T, self._reshape(x, 12, -1))
        return self._reshape(x, 8, 8, -1, outputs)

    def _add_bias(self, node: onnx.NodeProto, twin: str) -> str:
        return self._graph.node("Add", twin, node.input[2]) if len(node.input) > 2 else twin

    def _has_four_axes(self, name: str) -> bool:
        return len(self._shapes.get(name, [])) == 4

    def _is_board(self, name: str) -> bool:
        return self._shapes.get(name, [])[2:] == [8, 8]

    def _twin(self, name: str) -> str:
        if name not in self._twins:
            self._twins[name] = self._graph.node("Transpose", name, perm=TO_TWIN)
        return self._twins[name]

    def _reshape(self, name: str, *shape: int) -> str:
        return self._graph.node("Reshape", name, np.array(shape, np.int64))
