"""The policy, value and moves-left heads. `body` is planes, or tokens from an attention body."""

from batchmate.common.errors import ModelError
from batchmate.nn.families.lc0 import family, file, policy
from batchmate.nn.families.lc0.attention import Encoders, encoder_epsilon
from batchmate.nn.families.lc0.file import Activation, Message
from batchmate.nn.families.lc0.layers import LayerOutput, Layers, dense_weights


class Heads:
    def __init__(
        self, graph: Layers, body: LayerOutput, weights: Message, network: Message
    ) -> None:
        self.graph, self.body, self.weights, self.network = graph, body, weights, network
        self.on_tokens = network.structure in file.ATTENTION_BODIES

    def add_policy(self) -> None:
        match self.network.policy:
            case file.ATTENTION_POLICY:
                logits = self._attention_policy()
            case file.CONVOLUTION_POLICY if not self.on_tokens:
                logits = self._convolution_policy()
            case file.DENSE_POLICY if not self.on_tokens:
                logits = self._dense_policy()
            case _:
                raise ModelError(f"Lc0's policy head {self.network.policy} does not fit this body")
        self.graph.output(family.POLICY, logits, len(policy.MOVES))

    def add_value(self) -> None:
        weights, graph = self.weights, self.graph
        head = weights.value_heads.winner if weights.HasField("value_heads") else weights
        value = self._summarise(head, "value")
        if value.width == 3:
            graph.output(family.WDL, graph.node("Softmax", value.name, axis=-1), 3)
        else:
            graph.output(family.VALUE, graph.node("Tanh", value.name), value.width)

    def add_moves_left(self) -> None:
        plies = self.graph.activate(self._summarise(self.weights, "moves"), Activation.RELU)
        self.graph.output(family.MOVES_LEFT, plies.name, plies.width)

    def _summarise(self, head: Message, prefix: str) -> LayerOutput:
        graph = self.graph
        if self.on_tokens:
            squares = graph.dense(self.body, head, f"{prefix}_embedding")
        else:
            block = getattr(self.weights, f"{prefix}_convolution")
            squares = graph.convolution(self.body, block, 1)
        hidden = graph.dense(graph.flatten(graph.activate(squares)), head, f"{prefix}_hidden")
        return graph.dense(graph.activate(hidden), head, prefix)

    def _dense_policy(self) -> str:
        graph = self.graph
        planes = graph.activate(graph.convolution(self.body, self.weights.policy_convolution, 1))
        logits = graph.dense(graph.flatten(planes), self.weights, "policy")
        if logits.width != len(policy.MOVES):
            raise ValueError(f"the policy has {logits.width} outputs")
        return logits.name

    def _convolution_policy(self) -> str:
        graph, weights = self.graph, self.weights
        planes = graph.activate(graph.convolution(self.body, weights.policy_hidden_convolution, 3))
        cells = graph.flatten(graph.convolution(planes, weights.policy_convolution, 3))
        return graph.node("Gather", cells.name, policy.convolution_cells(), axis=1)

    def _attention_policy(self) -> str:
        graph, weights = self.graph, self.weights
        head = weights.policy_heads.vanilla if weights.HasField("policy_heads") else weights
        tokens = self._policy_tokens(head)
        keys = graph.dense(tokens, head, "key")
        queries = graph.dense(tokens, head, "query", scale=keys.width**-0.5)
        targets = graph.reshape(keys.name, -1, 64, keys.width)
        logits = graph.node(
            "MatMul",
            graph.reshape(queries.name, -1, 64, keys.width),
            graph.node("Transpose", targets, perm=[0, 2, 1]),
        )
        promotions = self._promotions(head, logits, LayerOutput(targets, keys.width))
        cells = graph.node("Concat", graph.reshape(logits, -1, 4096), promotions, axis=1)
        return graph.node("Gather", cells, policy.attention_cells(), axis=1)

    def _policy_tokens(self, head: Message) -> LayerOutput:
        graph = self.graph
        activation = graph.default_activation if self.on_tokens else Activation.SELU
        tokens = self.body if self.on_tokens else graph.tokens(self.body)
        embedding = head if head.HasField("policy_w") else self.weights.policy_heads
        tokens = graph.activate(graph.dense(tokens, embedding, "policy"), activation)
        encoders = Encoders(
            graph=graph,
            head_count=head.policy_head_count,
            skip_factor=1,
            epsilon=encoder_epsilon(self.network),
            ffn_activation=self.network.ffn_activation or activation,
        )
        for layer in head.policy_encoders:
            tokens = encoders.apply(tokens, layer)
        return tokens

    def _promotions(self, head: Message, logits: str, targets: LayerOutput) -> str:
        """Logits by [origin file][target file][q, r, b]: the plain move's, plus an offset."""
        graph = self.graph
        matrix = dense_weights(head, "promotion", targets.width)[0].reshape(4, targets.width)
        last_rank = graph.slice(targets.name, 1, 56, 64)
        offsets = graph.node("MatMul", last_rank, (matrix[:3] + matrix[3]).T)
        steps = graph.slice(graph.slice(logits, 1, 48, 56), 2, 56, 64)
        total = graph.node(
            "Add", graph.reshape(steps, -1, 8, 8, 1), graph.reshape(offsets, -1, 1, 8, 3)
        )
        return graph.reshape(total, -1, 8 * 8 * 3)
