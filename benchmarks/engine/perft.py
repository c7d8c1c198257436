"""Perft against Stockfish's. Both list the last ply's legal moves, and count without playing."""

import argparse
import time

from batchmate.board.game import START_FEN, Game
from benchmarks.peers import STOCKFISH, Peer

CASES = [
    (START_FEN, 6),
    ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1", 5),
    ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 7),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stockfish", default=STOCKFISH, required=not STOCKFISH)
    nodes, ours, theirs = 0, 0.0, 0.0
    with Peer([parser.parse_args().stockfish]) as stockfish:
        for fen, depth in CASES:
            stockfish.send(f"position fen {fen}")
            stockfish.ask("isready", "readyok")
            start = time.perf_counter()
            count = Game(fen).perft(depth)
            middle = time.perf_counter()
            answer = stockfish.ask(f"go perft {depth}", "Nodes searched")[-1]
            theirs += time.perf_counter() - middle
            ours += middle - start
            nodes += count
            assert answer.endswith(f" {count}"), (fen, answer, count)
    print(f"Batchmate {nodes / ours / 1e6:.0f}M nodes/s, Stockfish {nodes / theirs / 1e6:.0f}M")
    print(f"ratio {theirs / ours:.2f}")


if __name__ == "__main__":
    main()
