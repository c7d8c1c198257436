"""The body of an attention network, and the encoder layers that a policy head may have too."""

from dataclasses import dataclass

import numpy as np

from batchmate.common.errors import ModelError
from batchmate.nn.encoding.geometry import MOVE_PLANES
from batchmate.nn.families.lc0.file import DENSE_EMBEDDING, MAP_EMBEDDING, Array, Message, values
from batchmate.nn.families.lc0.layers import LayerOutput, Layers, dense_weights

EPSILON = 1e-3
OLD_EPSILON = 1e-6  # in the encoders of networks without the dense embedding


@dataclass(frozen=True, kw_only=True)
class Encoders:
    """What a stack of encoder layers has in common."""

    graph: Layers
    head_count: int
    skip_factor: float
    epsilon: float
    ffn_activation: int
    smolgen_activation: int = 0
    smolgen_matrix: str = ""

    def apply(self, tokens: LayerOutput, layer: Message) -> LayerOutput:
        graph = self.graph
        tokens = graph.add(tokens, self._attend(tokens, layer.attention))
        tokens = graph.normalise(tokens, layer, "first", self.epsilon)
        tokens = self.feed_forward(tokens, layer.ffn)
        return graph.normalise(tokens, layer, "second", self.epsilon)

    def feed_forward(self, tokens: LayerOutput, ffn: Message) -> LayerOutput:
        graph = self.graph
        hidden = graph.activate(graph.dense(tokens, ffn, "first"), self.ffn_activation)
        return graph.add(tokens, graph.dense(hidden, ffn, "second", scale=self.skip_factor))

    def _attend(self, tokens: LayerOutput, attention: Message) -> LayerOutput:
        if attention.relative_query or attention.relative_key or attention.relative_value:
            raise ModelError("it has relative position encodings, which Lc0 itself cannot run")
        graph = self.graph
        keys = graph.dense(tokens, attention, "key")
        if not self.head_count or keys.width % self.head_count:
            raise ValueError(f"{self.head_count} heads cannot share a width of {keys.width}")
        depth = keys.width // self.head_count
        queries = graph.dense(tokens, attention, "query", scale=depth**-0.5)

        def by_head(flow: LayerOutput, order: list[int]) -> str:
            split = graph.reshape(flow.name, -1, 64, self.head_count, depth)
            return graph.node("Transpose", split, perm=order)

        logits = graph.node("MatMul", by_head(queries, [0, 2, 1, 3]), by_head(keys, [0, 2, 3, 1]))
        if attention.HasField("smolgen"):
            logits = graph.node("Add", logits, self._smolgen(tokens, attention.smolgen))
        contents = by_head(graph.dense(tokens, attention, "value"), [0, 2, 1, 3])
        mixed = graph.node("MatMul", graph.node("Softmax", logits, axis=-1), contents)
        mixed = graph.reshape(graph.node("Transpose", mixed, perm=[0, 2, 1, 3]), -1, keys.width)
        return graph.dense(LayerOutput(mixed, keys.width), attention, "out", scale=self.skip_factor)

    def _smolgen(self, tokens: LayerOutput, smolgen: Message) -> str:
        """A bias for the attention logits, made from the whole position."""
        if not self.smolgen_matrix:
            raise ValueError("smolgen's shared matrix is missing")
        graph = self.graph
        rows = graph.flatten(graph.dense(tokens, smolgen, "compress"))
        for layer in ("first", "second"):
            rows = graph.activate(graph.dense(rows, smolgen, layer), self.smolgen_activation)
            rows = graph.normalise(rows, smolgen, layer, EPSILON)
        by_head = graph.reshape(rows.name, -1, rows.width // self.head_count)
        bias = graph.node("MatMul", by_head, self.smolgen_matrix)
        return graph.reshape(bias, -1, self.head_count, 64, 64)


def attention_body(
    graph: Layers, planes: LayerOutput, weights: Message, network: Message
) -> LayerOutput:
    shared = values(weights.smolgen_w)
    encoders = Encoders(
        graph=graph,
        head_count=weights.head_count,
        skip_factor=(2 * max(len(weights.encoders), 1)) ** -0.25,
        epsilon=encoder_epsilon(network),
        ffn_activation=network.ffn_activation,
        smolgen_activation=network.smolgen_activation,
        smolgen_matrix=graph.constant(shared.reshape(4096, -1).T) if shared.size else "",
    )
    tokens = _embed(encoders, graph.tokens(planes), weights, network.embedding)
    for layer in weights.encoders:
        tokens = encoders.apply(tokens, layer)
    return tokens


def encoder_epsilon(network: Message) -> float:
    return EPSILON if network.embedding == DENSE_EMBEDDING else OLD_EPSILON


def _embed(encoders: Encoders, tokens: LayerOutput, weights: Message, kind: int) -> LayerOutput:
    graph = encoders.graph
    if kind == MAP_EMBEDDING:
        tokens = _embed_with_map(graph, tokens, weights)
    elif kind == DENSE_EMBEDDING:
        tokens = graph.dense(_append_summary(graph, tokens, weights), weights, "embedding")
    else:
        tokens = graph.dense(tokens, weights, "embedding")
    tokens = graph.activate(tokens)
    if kind == DENSE_EMBEDDING:
        tokens = graph.normalise(tokens, weights, "embedding", EPSILON)
    for operator, gate in (("Mul", weights.scale_gate), ("Add", weights.shift_gate)):
        if gate.data:
            tokens = _by_square(graph, operator, tokens, values(gate).reshape(tokens.width, 64).T)
    if kind == DENSE_EMBEDDING:
        tokens = encoders.feed_forward(tokens, weights.embedding_ffn)
        tokens = graph.normalise(tokens, weights, "embedding_ffn", EPSILON)
    return tokens


def _embed_with_map(graph: Layers, tokens: LayerOutput, weights: Message) -> LayerOutput:
    """Lc0 appends 64 constants to each square's input. Their effect is a bias for each square."""
    reach = -np.eye(64, dtype=np.float32)
    reach[tuple(np.transpose(list(MOVE_PLANES)))] = 1
    matrix, bias = dense_weights(weights, "embedding", tokens.width + 64)
    embedded = LayerOutput(graph.node("MatMul", tokens.name, matrix[:, :-64].T), len(matrix))
    return _by_square(graph, "Add", embedded, reach @ matrix[:, -64:].T + bias)


def _append_summary(graph: Layers, tokens: LayerOutput, weights: Message) -> LayerOutput:
    """Give each square its share of a dense layer over where all the pieces stand."""
    placement = graph.flatten(LayerOutput(graph.slice(tokens.name, 1, 0, 12), 12))
    summary = graph.dense(placement, weights, "preprocess")
    share = graph.reshape(summary.name, -1, summary.width // 64)
    name = graph.node("Concat", tokens.name, share, axis=1)
    return LayerOutput(name, tokens.width + summary.width // 64)


def _by_square(graph: Layers, operator: str, tokens: LayerOutput, operand: Array) -> LayerOutput:
    name = graph.node(operator, graph.reshape(tokens.name, -1, 64, tokens.width), operand)
    return LayerOutput(graph.reshape(name, -1, tokens.width), tokens.width)
