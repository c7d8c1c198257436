"""Prints searches that must end alike on every platform, for `diff` to compare."""

import contextlib

from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS, run_bench
from batchmate.engine.options import Options
from batchmate.engine.player import Player
from batchmate.nn.encoding.pseudo_random import PseudoRandomBatch
from batchmate.nn.encoding.slots import clear
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search

# Level 1 is NEON on Arm, and AVX2 on x86-64.
VECTOR_LEVELS = (0, 1)


def search_without_network(fen: str, level: int) -> str:
    search = Search(16, choose_parameters("native", {}, {}), vector_level=level)
    search.start(Game(fen), playouts=5000)
    batch = PseudoRandomBatch(128, 0.2)
    while search.gather(batch):
        search.back_up(batch)
        clear(batch)
    return " ".join(f"{line.move}:{line.visits}" for line in search.lines())


def search_with_network() -> str:
    with contextlib.closing(Player(lambda notice: None)) as player:
        player.prepare(Options().changed({"Provider": "cpu", "Threads": "1"}))
        return run_bench(player, 500, lambda done, total: None).signature


if __name__ == "__main__":
    for level in VECTOR_LEVELS:
        for fen in POSITIONS:
            print(f"level {level}, {fen}: {search_without_network(fen, level)}")
    print(f"built-in network: {search_with_network()}")
