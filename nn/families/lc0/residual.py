"""The body of a residual network."""

from batchmate.nn.families.lc0.file import Message
from batchmate.nn.families.lc0.layers import LayerOutput, Layers, dense_weights


def residual_body(graph: Layers, planes: LayerOutput, weights: Message) -> LayerOutput:
    planes = graph.activate(graph.convolution(planes, weights.stem, 3))
    for block in weights.blocks:
        change = graph.activate(graph.convolution(planes, block.first, 3))
        change = graph.convolution(change, block.second, 3)
        if block.HasField("excitation"):
            change = _squeeze_and_excite(graph, change, block.excitation)
        planes = graph.activate(graph.add(change, planes))
    return planes


def _squeeze_and_excite(graph: Layers, planes: LayerOutput, unit: Message) -> LayerOutput:
    """Its dense layers are written as 1x1 convolutions, and the last as two, with no Split.

    ONNX Runtime's CPU provider can then keep the whole tower in its blocked channel layout.
    """
    width = planes.width
    means = LayerOutput(graph.node("GlobalAveragePool", planes.name), width)
    matrix, bias = dense_weights(unit, "first", width)
    hidden = graph.activate(graph.convolve(means, matrix[..., None, None], bias))
    matrix, bias = dense_weights(unit, "second", hidden.width)
    kernels, biases = matrix.reshape(2, width, hidden.width, 1, 1), bias.reshape(2, width)
    scale = graph.node("Sigmoid", graph.convolve(hidden, kernels[0], biases[0]).name)
    shift = graph.convolve(hidden, kernels[1], biases[1])
    return graph.add(LayerOutput(graph.node("Mul", planes.name, scale), width), shift)
