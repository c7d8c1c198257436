"""Networks of real shapes with random weights, so that a benchmark needs no outside file."""

import numpy as np

from batchmate.nn.families.crazyara.policy import MAP_SIZE
from batchmate.nn.families.lc0 import file
from batchmate.nn.families.lc0.file import Message
from batchmate.nn.onnx.graph import Graph

SMOLGEN_WIDTH = 256


def transformer(layers: int, width: int) -> bytes:
    """An Lc0 weights file, in the shape of its attention networks."""
    random, heads, ffn_width = np.random.default_rng(0), width // 32, width * 3 // 2

    def fill(layer: Message, count: int, low: float, high: float) -> None:
        layer.min, layer.max, layer.data = low, high, random.bytes(2 * count)

    def dense(owner: Message, name: str, inputs: int, outputs: int) -> None:
        fill(getattr(owner, f"{name}_w"), inputs * outputs, -(inputs**-0.5), inputs**-0.5)

    def norm(owner: Message, name: str, count: int) -> None:
        fill(getattr(owner, f"{name}_gamma"), count, 0.9, 1.1)
        fill(getattr(owner, f"{name}_beta"), count, -0.1, 0.1)

    net = file.Net(magic=0x1C0)
    net.format.network.structure, net.format.network.policy = 6, file.ATTENTION_POLICY
    weights = net.weights
    weights.head_count = heads
    dense(weights, "embedding", 112 + 64, width)
    dense(weights, "smolgen", SMOLGEN_WIDTH, 64 * 64)
    for encoder in (weights.encoders.add() for _ in range(layers)):
        for name in ("query", "key", "value", "out"):
            dense(encoder.attention, name, width, width)
        smolgen = encoder.attention.smolgen
        dense(smolgen, "compress", width, 32)
        dense(smolgen, "first", 64 * 32, SMOLGEN_WIDTH)
        dense(smolgen, "second", SMOLGEN_WIDTH, SMOLGEN_WIDTH * heads)
        norm(smolgen, "first", SMOLGEN_WIDTH)
        norm(smolgen, "second", SMOLGEN_WIDTH * heads)
        dense(encoder.ffn, "first", width, ffn_width)
        dense(encoder.ffn, "second", ffn_width, width)
        norm(encoder, "first", width)
        norm(encoder, "second", width)
    for name in ("policy", "query", "key"):
        dense(weights, name, width, width)
    dense(weights, "promotion", width, 4)
    dense(weights, "value_embedding", width, 32)
    dense(weights, "value_hidden", 64 * 32, 128)
    dense(weights, "value", 128, 3)
    content: bytes = net.SerializeToString()
    return content


def crazyara(blocks: int, width: int) -> bytes:
    """ONNX with CrazyAra's 39 planes, and its kind of block: a gated depthwise bottleneck."""
    random, graph = np.random.default_rng(0), Graph("crazyara")

    def convolve(planes: str, inputs: int, outputs: int, size: int, groups: int = 1) -> str:
        shape = (outputs, inputs // groups, size, size)
        kernels = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        sums = graph.node("Conv", planes, kernels, pads=[size // 2] * 4, group=groups)
        ones, zeros = np.ones(outputs), np.zeros(outputs)
        return graph.node("BatchNormalization", sums, ones, zeros, zeros, ones)

    planes = graph.node("Relu", convolve(graph.input("data", 39, 8, 8), 39, width, 3))
    for block in range(blocks):
        inner = width // 2 + block * width // 4
        change = graph.node("Relu", convolve(planes, width, inner, 1))
        change = graph.node("Relu", convolve(change, inner, inner, 3, groups=inner))
        gate = convolve(graph.node("GlobalAveragePool", planes), width, width, 1)
        change = graph.node(
            "Mul", convolve(change, inner, width, 1), graph.node("HardSigmoid", gate)
        )
        planes = graph.node("Add", planes, change)
    cells = graph.node("Flatten", graph.node("Relu", convolve(planes, width, 8, 1)))
    value = graph.node("MatMul", cells, random.normal(0, 0.02, (8 * 64, 1)))
    graph.output("value_out", graph.node("Tanh", value), 1)
    policy = graph.node("Flatten", convolve(planes, width, MAP_SIZE // 64, 3))
    graph.output("policy_out", policy, MAP_SIZE)
    content: bytes = graph.finish({}).SerializeToString()
    return content
