"""The search on evaluations that cost nothing; with --lc0, beside Lc0's `random` backend."""

import argparse
import statistics
import time

import psutil

from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS
from batchmate.nn.encoding.pseudo_random import PseudoRandomBatch
from batchmate.nn.encoding.slots import clear
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search
from benchmarks.peers import LC0_FLAGS, Peer, describe_ratios, search_rate


def ours(fen: str, nodes: int, batch_size: int) -> tuple[float, float]:
    """Nodes a second, and bytes a node of resident memory, the table included."""
    megabytes = 8 + 400 * nodes // 2**20  # a third is written before any copying starts
    search = Search(megabytes, choose_parameters("lc0", {}, {}))
    batch = PseudoRandomBatch(batch_size)
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    search.start(Game(fen), playouts=nodes)
    while search.gather(batch):
        search.back_up(batch)
        clear(batch)
    rate = search.playouts / (time.perf_counter() - start)
    return rate, (psutil.Process().memory_info().rss - before) / search.playouts


def theirs(lc0: str, fen: str, nodes: int) -> float:
    with Peer([lc0, *LC0_FLAGS, "--backend=random"]) as engine:
        return search_rate(engine, fen, nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lc0")
    parser.add_argument("--nodes", type=int, default=300_000)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    turns, peers = [], []
    for fen in POSITIONS[:3] * arguments.rounds:
        turns.append(ours(fen, arguments.nodes, arguments.batch_size))
        if arguments.lc0:
            peers.append(theirs(arguments.lc0, fen, arguments.nodes))
    rates, sizes = zip(*turns, strict=True)
    print(f"{statistics.median(rates):,.0f} nodes/s")
    print(f"{min(sizes):.0f} to {max(sizes):.0f} bytes a node")
    if peers:
        print(f"to Lc0's random backend: {describe_ratios(rates, peers)}")


if __name__ == "__main__":
    main()
