"""Rewrites a model's large layers with ONNX's integer operators."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from batchmate.nn.onnx.int8.calibration import Statistics
from batchmate.nn.onnx.int8.grids import Grid, input_grid, round_weights, value_grid
from batchmate.nn.onnx.int8.layers import Layer, raw_values
from batchmate.nn.onnx.rewriting import Rewriter, attributes

ONE = np.float32(1)  # The operators take one scale for a tensor, so ours are applied around them.


class IntegerGraph:
    def __init__(
        self, graph: Rewriter, layers: Sequence[Layer], statistics: Mapping[str, Statistics]
    ) -> None:
        self._graph, self._statistics = graph, statistics
        self._layers = {layer.node.output[0]: layer for layer in layers}
        self._absorbed = {layer.output for layer in layers if layer.relu}
        inputs = {layer.input for layer in layers}
        self._grids = {
            name: value_grid(values, meets_weights=name in inputs)
            for name, values in statistics.items()
        }
        raw = raw_values(graph)
        for layer in layers:
            if layer.input in raw:
                self._grids[layer.input] = input_grid(statistics[layer.input], layer.weights)
        self._bytes: dict[str, str] = {}  # for a float tensor, its twin in bytes

    def build(self) -> onnx.ModelProto:
        return self._graph.rewrite(self._replace)

    def _replace(self, node: onnx.NodeProto) -> bool:
        layer = self._layers.get(node.output[0])
        if layer:
            (self._convolution if layer.is_convolution else self._dense)(layer)
        return bool(layer) or node.output[0] in self._absorbed

    def _input_bytes(self, layer: Layer, grid: Grid) -> str:
        if layer.input not in self._bytes:
            levels = (1 / grid.steps).astype(np.float32)
            shaped = levels[:, None, None] if layer.is_convolution else levels
            scaled = self._graph.node("Mul", layer.input, shaped)
            self._bytes[layer.input] = self._graph.node("QuantizeLinear", scaled, ONE, grid.zero)
        return self._bytes[layer.input]

    def _convolution(self, layer: Layer) -> None:
        """After a ReLU the grid's zero is 0, so saturating does the ReLU's work."""
        graph, before, after = self._graph, self._grids[layer.input], self._grids[layer.output]
        inputs = self._statistics[layer.input]
        weights, scales, bias = round_weights(layer.weights, layer.bias, inputs, before)
        # An output that is nearly constant has tiny weights, and its bias must still fit 32 bits.
        dead = np.abs(bias) > scales * 2**30
        weights[dead], scales[dead] = 0, np.abs(bias[dead]) / 2**20
        self._bytes[layer.output] = result = graph.node(
            "QLinearConv",
            *(self._input_bytes(layer, before), ONE, before.zero),
            *(weights, (scales / after.steps).astype(np.float32), np.zeros(len(scales), np.int8)),
            *(ONE, after.zero),
            np.rint(bias / scales).astype(np.int32),
            **attributes(layer.node),
        )
        levels = graph.node("DequantizeLinear", result, ONE, after.zero)
        steps = after.steps.astype(np.float32)[:, None, None]
        graph.node("Mul", levels, steps, to_name=layer.output)

    def _dense(self, layer: Layer) -> None:
        graph, grid = self._graph, self._grids[layer.input]
        inputs = self._statistics[layer.input]
        weights, scales, bias = round_weights(layer.weights, layer.bias, inputs, grid)
        sums = graph.node("MatMulInteger", self._input_bytes(layer, grid), weights.T, grid.zero)
        floats = graph.node("Cast", sums, to=onnx.TensorProto.FLOAT)
        scaled = graph.node("Mul", floats, scales.astype(np.float32))
        graph.node("Add", scaled, bias.astype(np.float32), to_name=layer.output)
