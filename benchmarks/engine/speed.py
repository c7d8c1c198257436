"""The whole engine's nodes a second over UCI, as ratios to Lc0's and to its own.

python -m benchmarks.engine.speed [--lc0 PATH [--model maia-1900.pb.gz]] [--release PATH NETWORK]

The two sides of a ratio take turns, on the start position and two middlegames.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from typing import NamedTuple

from batchmate.engine.bench import POSITIONS
from benchmarks.peers import LC0_FLAGS, Peer, describe_ratios, search_rate

LC0_BATCH_SIZES = (7, 16, 32)
SMALL_NETWORK_NODES, LARGE_NETWORK_NODES = 300_000, 3000


class TimedSearch(NamedTuple):
    command: Sequence[str]
    nodes: int
    options: Sequence[str] = ()

    def rate(self, fen: str) -> float:
        with Peer(self.command) as engine:
            engine.send(
                *(f"setoption name {each.replace('=', ' value ')}" for each in self.options)
            )
            return search_rate(engine, fen, self.nodes)


def ours(nodes: int, *flags: str, options: Sequence[str] = ()) -> TimedSearch:
    command = [sys.executable, "-m", "batchmate", "--provider", "cpu", *flags]
    return TimedSearch(command, nodes, ["SmartPruning=false", *options])


def compare(name: str, run: TimedSearch, baselines: Sequence[TimedSearch], rounds: int) -> None:
    """Of several baselines, the fastest counts."""
    turns = [[each.rate(fen) for each in (run, *baselines)] for fen in POSITIONS[:3] * rounds]
    rates, *others = zip(*turns, strict=True)
    fastest = max(others, key=statistics.median)
    print(f"{name}: {describe_ratios(rates, fastest)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lc0")
    parser.add_argument("--model", help="an Lc0 network")
    parser.add_argument("--backends", nargs="+", default=["blas"], help="Lc0's, for the CPU")
    parser.add_argument("--release", nargs=2, help="another Batchmate, and a network for both")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    lc0, model, rounds = [arguments.lc0, *LC0_FLAGS], arguments.model, arguments.rounds
    built_in = ours(SMALL_NETWORK_NODES)
    if arguments.release:
        program, network = arguments.release
        run = ours(SMALL_NETWORK_NODES, "--model", network)
        release = run._replace(command=[program, "--provider", "cpu", "--model", network])
        compare("to the other release, on one network", run, [release], rounds)
    if arguments.lc0:
        random = TimedSearch([*lc0, "--backend=random"], SMALL_NETWORK_NODES)
        compare("built-in network, to Lc0's random backend", built_in, [random], rounds)
    if arguments.lc0 and model:
        forms = [
            TimedSearch(
                [*lc0, f"--weights={model}", f"--backend={backend}", f"--minibatch-size={size}"],
                LARGE_NETWORK_NODES,
            )
            for backend in arguments.backends
            for size in LC0_BATCH_SIZES
        ]
        for precision in ("fp32", "int8"):
            run = ours(LARGE_NETWORK_NODES, "--model", model, "--precision", precision)
            compare(f"{precision}, to Lc0 at its best", run, forms, rounds)
    large, small = (ours(nodes, options=["Hash=2048"]) for nodes in (10_000_000, 1_000_000))
    compare("10 million nodes, to 1 million", large, [small], rounds=1)


if __name__ == "__main__":
    main()
