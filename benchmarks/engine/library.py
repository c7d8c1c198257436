"""The search behind a Python function: against a plain PUCT, and against the bare model."""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import chess
import numpy as np
from chess.engine import Limit

from batchmate import Engine, Positions
from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS
from batchmate.engine.library.shared_batches import think_many
from batchmate.engine.limits import Limits
from batchmate.engine.options import Options
from batchmate.engine.player import Player
from batchmate.search.batcher import BatchUsage

NOISE = np.random.default_rng(0).uniform(-0.2, 0.2, 1 << 16).astype(np.float32)
SEARCHED = POSITIONS[:3]


def free(positions: Any) -> np.ndarray:
    """It costs nothing, yet its values differ, so that the tree has a real shape."""
    start = random.randrange(len(NOISE) - len(positions))
    return NOISE[start : start + len(positions)]


class PlainNode:
    def __init__(self, prior: float) -> None:
        self.prior, self.visits, self.total = prior, 0, 0.0
        self.children: dict[chess.Move, PlainNode] = {}


def plain_playout(node: PlainNode, board: chess.Board) -> float:
    """The textbook search, not even charged for encoding. The value is the last mover's."""
    if node.children:
        explore = 1.745 * math.sqrt(node.visits)
        move, child = max(
            node.children.items(),
            key=lambda item: (
                item[1].total / (item[1].visits or 1)
                + explore * item[1].prior / (1 + item[1].visits)
            ),
        )
        board.push(move)
        value = -plain_playout(child, board)
        board.pop()
    elif outcome := board.outcome():
        value = float(outcome.winner is not None)
    else:
        moves = list(board.legal_moves)
        node.children = {move: PlainNode(1 / len(moves)) for move in moves}
        value = -float(free([board])[0])
    node.visits, node.total = node.visits + 1, node.total + value
    return value


def plain_rate(fen: str, seconds: float) -> float:
    root, board, start = PlainNode(1), chess.Board(fen), time.perf_counter()
    while time.perf_counter() < start + seconds:
        plain_playout(root, board)
    return root.visits / (time.perf_counter() - start)


def engine_rate(evaluate: Callable[[Positions], Any], fen: str, seconds: float) -> float:
    with Engine(evaluate=evaluate) as engine:
        return engine.analyse(chess.Board(fen), Limit(time=seconds))["nps"]


def with_a_free_function(seconds: float) -> None:
    pairs = [(engine_rate(free, fen, seconds), plain_rate(fen, seconds)) for fen in SEARCHED]
    ours, plain = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    print(f"a free function: {ours:,.0f} nodes a second (mark 300,000)")
    print(f"plain PUCT on python-chess: {plain:,.0f}; ratio {ratio:.0f} (mark 100)")


def with_pytorch(seconds: float) -> None:
    import torch
    from torch import nn

    # Freeing a large block stops glibc returning each batch's memory to the system. That would
    # halve the model's rate in some runs and not in others, with the search or without.
    np.ones(30 << 20, np.uint8)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = [nn.Conv2d(inputs, 32, 3, padding=1) for inputs in (Positions.PLANE_COUNT, 32, 32, 32)]
    trunk = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))
    value, policy = nn.Linear(32 * 64, 1), nn.Conv2d(32, 66, 1)
    evaluated = 0

    @torch.inference_mode()
    def evaluate(positions: Positions) -> Any:
        nonlocal evaluated
        evaluated += len(positions)
        hidden = trunk(torch.from_numpy(positions.planes).float())
        logits = policy(hidden).flatten(1)[:, : Positions.MOVE_COUNT]
        return value(hidden.flatten(1)).tanh(), logits

    shares = []
    for fen in SEARCHED:
        batch = Positions.from_boards([chess.Board(fen)] * 64)
        evaluate(batch)
        evaluated, start = 0, time.perf_counter()
        while time.perf_counter() < start + seconds:
            evaluate(batch)
        bare, evaluated = evaluated / (time.perf_counter() - start), 0
        with Engine(evaluate=evaluate) as engine:
            info = engine.analyse(chess.Board(fen), Limit(time=seconds))
        shares.append((info["nps"] / bare, evaluated / info["time"] / bare))
    nodes, calls = (statistics.median(each) for each in zip(*shares, strict=True))
    print(f"four convolutions of 32 channels in PyTorch: {bare:,.0f} positions a second, bare")
    print(f"in the search: {nodes:.0%} of that in nodes, {calls:.0%} in evaluations (mark 90%)")


def many_positions(count: int = 3000, nodes: int = 100) -> None:
    generator, games, game = random.Random(0), [], Game()
    while len(games) < count:
        game = Game() if game.ply > 80 or game.ending() else game.copy()
        game.push(generator.choice(game.legal_moves()))
        games.append(Game(game.fen()))
    player, usage, limits = Player(print), BatchUsage(), Limits(nodes=nodes, analysis=True)
    player.prepare(Options().changed({"Provider": "cpu", "Hash": 64}))
    start = time.perf_counter()
    shared = sum(report.nodes for report in think_many(player, games, limits, print, usage))
    shared /= time.perf_counter() - start
    player.close()
    with Engine(provider="cpu", options={"Hash": 1}) as engine:
        boards, start = [game.to_board() for game in games], time.perf_counter()
        single = sum(engine.analyse(board, Limit(nodes=nodes))["nodes"] for board in boards)
        single /= time.perf_counter() - start
    print(
        f"analyse_many at {nodes} nodes: batches {usage.evaluations / usage.slots:.1%} full", end=""
    )
    print(f" (mark 90%), {shared:,.0f} nodes a second, {shared / single:.1f} times `analyse`'s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each timing")
    seconds = parser.parse_args().seconds
    with_a_free_function(seconds)
    with_pytorch(seconds)
    many_positions()


if __name__ == "__main__":
    main()
