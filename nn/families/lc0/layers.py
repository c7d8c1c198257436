"""Lc0's kinds of layer, as ONNX nodes. The file stores no shapes, so widths are carried along."""

from typing import NamedTuple

import numpy as np

from batchmate.common.errors import ModelError
from batchmate.nn.families.lc0.file import Activation, Array, Message, values
from batchmate.nn.onnx.graph import Graph

BATCH_NORM_EPSILON = 1e-5


class LayerOutput(NamedTuple):
    """Planes [N, width, 8, 8], or rows [N, width], or a row for each square [N * 64, width]."""

    name: str
    width: int


class Layers(Graph):
    """A dense layer `x` of a message is its fields `x_w` and `x_b`; a norm, `x_gamma`, `x_beta`."""

    def __init__(self, network_format: Message) -> None:
        super().__init__("lc0")
        if network_format.activation not in (0, 1):
            raise ModelError(f"Lc0's default activation {network_format.activation} is unknown")
        self.default_activation = Activation.MISH if network_format.activation else Activation.RELU

    def activate(self, flow: LayerOutput, activation: int = 0) -> LayerOutput:
        x = flow.name
        match activation or self.default_activation:
            case Activation.RELU:
                x = self.node("Relu", x)
            case Activation.MISH:
                x = self.node("Mul", x, self.node("Tanh", self.node("Softplus", x)))
            case Activation.SWISH:
                x = self.node("Mul", x, self.node("Sigmoid", x))
            case Activation.SQUARED_RELU:
                x = self.node("Relu", x)
                x = self.node("Mul", x, x)
            case Activation.SELU | Activation.TANH | Activation.SIGMOID:
                x = self.node(Activation(activation).name.title(), x)
            case Activation.NONE:
                pass
            case _:
                raise ModelError(f"Lc0's activation {activation} is unknown")
        return LayerOutput(x, flow.width)

    def add(self, first: LayerOutput, second: LayerOutput) -> LayerOutput:
        if first.width != second.width:
            raise ValueError(f"a skip connection joins widths {first.width} and {second.width}")
        return LayerOutput(self.node("Add", first.name, second.name), first.width)

    def convolve(self, planes: LayerOutput, kernels: Array, bias: Array) -> LayerOutput:
        size = kernels.shape[-1]
        name = self.node(
            "Conv", planes.name, kernels, bias, kernel_shape=[size] * 2, pads=[size // 2] * 4
        )
        return LayerOutput(name, len(kernels))

    def convolution(self, planes: LayerOutput, block: Message, size: int) -> LayerOutput:
        return self.convolve(planes, *folded_kernels(block, planes.width, size))

    def dense(self, rows: LayerOutput, owner: Message, layer: str, scale: float = 1) -> LayerOutput:
        matrix, bias = dense_weights(owner, layer, rows.width)
        return LayerOutput(
            self.node("Gemm", rows.name, matrix.T * scale, bias * scale), len(matrix)
        )

    def normalise(
        self, rows: LayerOutput, owner: Message, layer: str, epsilon: float
    ) -> LayerOutput:
        gamma = values(getattr(owner, f"{layer}_gamma")).reshape(rows.width)
        beta = values(getattr(owner, f"{layer}_beta")).reshape(rows.width)
        name = self.node("LayerNormalization", rows.name, gamma, beta, axis=-1, epsilon=epsilon)
        return LayerOutput(name, rows.width)

    def flatten(self, flow: LayerOutput) -> LayerOutput:
        """Join a position's 64 squares into one row, in the order that they have."""
        return LayerOutput(self.reshape(flow.name, -1, 64 * flow.width), 64 * flow.width)

    def tokens(self, planes: LayerOutput) -> LayerOutput:
        """Turn planes into a row for each square."""
        name = self.node("Transpose", planes.name, perm=[0, 2, 3, 1])
        return LayerOutput(self.reshape(name, -1, planes.width), planes.width)


def dense_weights(owner: Message, layer: str, inputs: int) -> tuple[Array, Array]:
    """The matrix [outputs, inputs], and the bias."""
    matrix = _shaped(getattr(owner, f"{layer}_w"), inputs)
    return matrix, _vector(getattr(owner, f"{layer}_b", None), len(matrix), default=0)


def folded_kernels(block: Message, inputs: int, size: int) -> tuple[Array, Array]:
    """A convolution's kernels and bias, with its batch normalisation multiplied in."""
    kernels = _shaped(block.weights, inputs, size, size)
    outputs = len(kernels)
    bias = _vector(block.bias, outputs, default=0)
    if not block.mean.data:
        return kernels, bias
    deviation = np.sqrt(values(block.variance).reshape(outputs) + BATCH_NORM_EPSILON)
    scale = _vector(block.gamma, outputs, default=1) / deviation
    shift = _vector(block.beta, outputs, default=0)
    return kernels * scale.reshape(-1, 1, 1, 1), (bias - values(block.mean)) * scale + shift


def _shaped(layer: Message, *shape: int) -> Array:
    numbers = values(layer)
    if not numbers.size:
        raise ValueError("a layer is missing")
    return numbers.reshape(-1, *shape)


def _vector(layer: Message | None, length: int, *, default: float) -> Array:
    if layer is None or not layer.data:
        return np.full(length, default, np.float32)
    return values(layer).reshape(length)
