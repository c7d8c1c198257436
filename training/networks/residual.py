"""A residual network of any size. It is exported in Lc0's layout, and runs as Lc0's networks do."""

import torch
from torch import Tensor, nn

from batchmate.data.loader.samples import policy_labels
from batchmate.nn.encoding.batch import Batch
from batchmate.nn.families.lc0.encoding import Lc0Batch
from batchmate.nn.families.lc0.family import PLANES, POLICY, WDL
from batchmate.training.networks.architecture import Architecture, Arrays, NamedGraph, Tensors
from batchmate.training.networks.tables import mask_padding

PLANE_COUNT = 112
POLICY_SIZE = 1858
# Shuffled positions have no history, so the network sees the present pieces, castling rights and
# the plane of ones.
SEEN_PLANES = [*range(12), 104, 105, 106, 107, 111]
HEAD_CHANNELS = 16
VALUE_WIDTH = 128


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.filters = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, planes: Tensor) -> Tensor:
        normalised: Tensor = self.norm(self.filters(planes))
        return normalised

    def write(self, graph: NamedGraph, name: str, planes: str) -> str:
        state = self.state_dict()
        parts = (
            "filters.weight",
            "norm.weight",
            "norm.bias",
            "norm.running_mean",
            "norm.running_var",
        )
        filters, *norm = (graph.weight(f"{name}.{part}", state[part]) for part in parts)
        planes = graph.node("Conv", planes, filters, pads=[self.filters.kernel_size[0] // 2] * 4)
        return graph.node("BatchNormalization", planes, *norm, epsilon=self.norm.eps)


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = Convolution(channels, channels, 3)
        self.second = Convolution(channels, channels, 3)
        nn.init.zeros_(self.second.norm.weight)  # A deep tower starts as a shallow one.

    def forward(self, planes: Tensor) -> Tensor:
        return torch.relu(planes + self.second(self.first(planes).relu()))

    def write(self, graph: NamedGraph, name: str, planes: str) -> str:
        inner = graph.node("Relu", self.first.write(graph, f"{name}.first", planes))
        inner = self.second.write(graph, f"{name}.second", inner)
        return graph.node("Relu", graph.node("Add", planes, inner))


class ResidualNetwork(Architecture):
    def __init__(self, blocks: int, channels: int) -> None:
        super().__init__()
        self.stem = Convolution(len(SEEN_PLANES), channels, 3)
        self.blocks = nn.Sequential(*(Block(channels) for _ in range(blocks)))
        self.policy_planes = Convolution(channels, HEAD_CHANNELS, 1)
        self.policy = nn.Linear(HEAD_CHANNELS * 64, POLICY_SIZE)
        self.value_planes = Convolution(channels, HEAD_CHANNELS, 1)
        self.value = nn.Linear(HEAD_CHANNELS * 64, VALUE_WIDTH)
        self.wdl = nn.Linear(VALUE_WIDTH, 3)

    def new_batch(self, capacity: int) -> Batch:
        names = {"planes": PLANES, "policy": POLICY, "wdl": WDL}
        return Lc0Batch(capacity, input_format=1, value=None, moves_left=None, **names)

    def inputs(self, batch: Batch) -> Arrays:
        planes = batch.tensors(batch.size)[PLANES]
        return {"planes": planes[:, SEEN_PLANES], "labels": policy_labels(batch)}

    def forward(self, sample: Tensors) -> tuple[Tensor, Tensor]:
        planes = self.blocks(self.stem(sample["planes"]).relu())
        policy = self.policy(self.policy_planes(planes).relu().flatten(1))
        value = self.value(self.value_planes(planes).relu().flatten(1)).relu()
        return self.wdl(value), mask_padding(policy.gather(1, sample["labels"]), sample["counts"])

    def write_graph(self, graph: NamedGraph) -> dict[str, str]:
        planes = graph.node("Gather", graph.input(PLANES, PLANE_COUNT, 8, 8), SEEN_PLANES, axis=1)
        planes = graph.node("Relu", self.stem.write(graph, "stem", planes))
        for number, block in enumerate(self.blocks):
            assert isinstance(block, Block)
            planes = block.write(graph, f"blocks.{number}", planes)

        def head(name: str, convolution: Convolution, layer: nn.Linear) -> str:
            reduced = graph.node("Relu", convolution.write(graph, f"{name}_planes", planes))
            return graph.dense(name, layer, graph.node("Flatten", reduced))

        graph.output(POLICY, head("policy", self.policy_planes, self.policy), POLICY_SIZE)
        value = graph.node("Relu", head("value", self.value_planes, self.value))
        graph.output(WDL, graph.node("Softmax", graph.dense("wdl", self.wdl, value)), 3)
        return {}

    def read_weights(self, weights: Tensors) -> None:
        self.load_state_dict(
            {
                name: old if name.endswith("num_batches_tracked") else weights[name]
                for name, old in self.state_dict().items()
            }
        )
