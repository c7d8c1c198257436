"""The native network in PyTorch, and as the ONNX graph that the engine runs."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from torch.nn import functional

from batchmate.nn.encoding.batch import Batch
from batchmate.nn.families.native.encoding import NativeBatch
from batchmate.nn.families.native.family import FORMAT, FORMAT_KEY, INPUTS
from batchmate.nn.families.native.features import PIECE_AXES, SUMMARY_WIDTH
from batchmate.nn.families.native.moves import MOVE_CLASSES, PATHS, TACTIC_AXES
from batchmate.nn.families.native.relations import RELATION_AXES
from batchmate.training.networks.architecture import (
    Architecture,
    Arrays,
    Forward,
    NamedGraph,
    Tensors,
)
from batchmate.training.networks.tables import (
    STEPS,
    FactorisedTable,
    move_logits,
    quantise,
    rounded,
    trunk,
)

HEAD_WIDTH = 32
# A row's own weights see far fewer positions than those it shares, and would learn them by heart.
# These multiply the learning rate and the weight decay.
OWN_ROW_RATE = 0.1
OWN_ROW_DECAY = 50
# For each kind of row in the piece table, two sets of its axes. Rows that agree along a set share.
SHARED_AXES = {
    "piece": ([0, 1, 2], [0, 1, 3, 4]),
    "threat": ([0, 1, 2, 4], [0, 2, 3, 4]),
    "target": ([0, 2, 3], [0, 1, 3]),
    "x-ray": ([0, 1, 2, 3], [0, 1, 2, 4, 5]),
    "check": ([0, 1], [0, 2]),
    "tactic": ([0, 2, 3, 4, 5], [0, 1, 2, 3]),
    "move": ([0, 1], [1, 2]),
    "siege": ([0, 1, 2], [0, 1, 3, 4]),
}


def count_through(*axes: int) -> Tensor:
    """Each row's place along each axis."""
    return torch.cartesian_prod(*map(torch.arange, axes))


def piece_table(width: int) -> FactorisedTable:
    axes = {"piece": PIECE_AXES, **RELATION_AXES}
    parts = [[count_through(*axes[kind])[:, key] for key in SHARED_AXES[kind]] for kind in axes]
    table = FactorisedTable(parts, width)
    table.shared.data = draw_piece_rows(table)
    return table


def draw_piece_rows(table: FactorisedTable) -> Tensor:
    """Shared rows to start from. The relations' are zero, as they are in a network of format 1."""
    rows = torch.zeros_like(table.shared)
    rows[: table.factors[: math.prod(PIECE_AXES)].max() + 1].normal_(std=0.04)
    return rows


def move_table(width: int) -> FactorisedTable:
    paths = count_through(len(PATHS), MOVE_CLASSES)
    rows = torch.cat([paths, torch.tensor(PATHS)[paths[:, 0]]], 1)
    path, kind, piece, origin, target = range(5)
    factors = ([piece, origin], [piece, target], [piece, kind], [target, kind], [path])
    return FactorisedTable([[rows[:, factor] for factor in factors]], width)


def tactic_table() -> FactorisedTable:
    rows = count_through(*TACTIC_AXES)
    piece, victim, exchange, check, peril, threats = range(6)
    factors = (
        [victim, exchange],
        [piece, victim, exchange],
        [exchange, check, threats],
        [piece, exchange, peril],
        [piece, exchange, check, threats],
    )
    return FactorisedTable([[rows[:, factor] for factor in factors]], 1)


class NativeNetwork(Architecture):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.width = width
        head = min(hidden, HEAD_WIDTH)
        self.pieces = piece_table(width)
        self.moves = move_table(head)
        self.tactics = tactic_table()
        self.from_summary = nn.Linear(SUMMARY_WIDTH, hidden)
        self.from_trunk = nn.Linear(width, hidden, bias=False)
        self.query = nn.Linear(hidden, head)
        self.value = nn.Linear(hidden, head)
        self.wdl = nn.Linear(head, 3, bias=False)
        # Material reaches the value past every clipped unit, so more of it always counts.
        self.direct_wdl = nn.Linear(SUMMARY_WIDTH, 3)

    def new_batch(self, capacity: int) -> Batch:
        return NativeBatch(capacity)

    def inputs(self, batch: Batch) -> Arrays:
        batch.prepare(batch.size)
        tensors = batch.tensors(batch.size)
        return {name: tensors[name].copy() for name in INPUTS}

    def forward(self, sample: Tensors) -> tuple[Tensor, Tensor]:
        return self.with_fixed_weights()(sample)

    def with_fixed_weights(self) -> Forward:
        # Folding the tables takes longer than several thousand positions do.
        return partial(self._forward, rounded(self.pieces()), self.moves(), self.tactics()[:, 0])

    def _forward(
        self, pieces: Tensor, moves: Tensor, tactics: Tensor, sample: Tensors
    ) -> tuple[Tensor, Tensor]:
        summary = sample["summary"]
        units = trunk(pieces, sample["pieces"], sample["present"][:, 0])
        hidden = (self.from_trunk(units) + self.from_summary(summary)).relu()
        wdl = self.wdl(self.value(hidden).relu()) + self.direct_wdl(summary)
        lists = (sample["moves"], sample["tactics"], sample["counts"])
        return wdl, move_logits(self.query(hidden), moves, tactics, *lists)

    def parameter_groups(self, rate: float, decay: float) -> list[dict[str, Any]]:
        own = [self.pieces.own, self.moves.own]
        rest = [weights for weights in self.parameters() if all(weights is not row for row in own)]
        return [
            {"params": rest, "lr": rate, "weight_decay": decay},
            {"params": own, "lr": rate * OWN_ROW_RATE, "weight_decay": decay * OWN_ROW_DECAY},
        ]

    def write_graph(self, graph: NamedGraph) -> dict[str, str]:
        graph.typed_input("pieces", np.int32, "pieces")
        graph.typed_input("present", np.uint8, 1, "pieces")
        graph.input("summary", SUMMARY_WIDTH)
        graph.typed_input("moves", np.int32, "moves")
        graph.typed_input("tactics", np.int32, "moves")

        from_summary = graph.dense("from_summary", self.from_summary, "summary")
        weight = graph.weight("from_trunk.weight", self.from_trunk.weight / STEPS**2)
        hidden = graph.node("Gemm", self._write_trunk(graph), weight, from_summary, transB=1)
        hidden = graph.node("Relu", hidden)

        value = graph.node("Relu", graph.dense("value", self.value, hidden))
        direct = graph.dense("direct_wdl", self.direct_wdl, "summary")
        wdl = graph.node("Softmax", graph.dense("wdl", self.wdl, value, direct))
        graph.output("wdl", wdl, 3)
        graph.ragged_output("policy", self._write_policy(graph, hidden), "moves")
        return {FORMAT_KEY: FORMAT}

    def _write_trunk(self, graph: NamedGraph) -> str:
        # Gathering bytes and summing them by an integer product is 2.5 times as fast as floats.
        table = graph.weight("pieces.own", quantise(self.pieces()).to(torch.int8))
        sums = graph.node("MatMulInteger", "present", graph.node("Gather", table, "pieces"))
        sums = graph.node("Cast", graph.node("Flatten", sums), to=TensorProto.FLOAT)
        clipped = graph.node("Clip", sums, 0.0, float(STEPS))
        return graph.node("Mul", clipped, clipped)

    def _write_policy(self, graph: NamedGraph, hidden: str) -> str:
        query = graph.node("Unsqueeze", graph.dense("query", self.query, hidden), [2])
        rows = graph.node("Gather", graph.weight("moves.own", self.moves()), "moves")
        products = graph.node("Flatten", graph.node("MatMul", rows, query))
        # For single numbers, GatherElements is four times as fast as Gather.
        table = graph.weight("tactics.own", self.tactics()[:, 0])
        biases = graph.node("GatherElements", table, graph.reshape("tactics", -1))
        biases = graph.node("Reshape", biases, graph.node("Shape", "tactics"))
        return graph.node("Add", products, biases)

    def read_weights(self, weights: Tensors) -> None:
        """They may be those of a narrower trunk. The new units then count for nothing at first."""
        state, width = dict(weights), weights["pieces.own"].shape[1]
        state["pieces.own"] = torch.cat(
            [weights["pieces.own"] / STEPS, self.pieces().detach()[:, width:]], 1
        )
        state["tactics.own"] = weights["tactics.own"][:, None]
        from_trunk = weights["from_trunk.weight"] * STEPS**2
        state["from_trunk.weight"] = functional.pad(from_trunk, (0, self.width - width))
        self.load_state_dict(
            {
                name: torch.zeros_like(old) if name.endswith(".shared") else state[name]
                for name, old in self.state_dict().items()
            }
        )
        for table in (self.pieces, self.moves, self.tactics):
            table.unfold()
