"""Plots Elo against time a move. The yardstick is Stockfish at fixed nodes, alike on any machine.

python -m benchmarks.engine.strength_by_time OPENINGS [--plot docs/strength.png] [--keep FOLDER]
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.peers import STOCKFISH

BATCHMATE = [sys.executable, "-m", "batchmate"]


def play(milliseconds: int, arguments: argparse.Namespace) -> dict[str, Any]:
    flags = {
        "--limit1": f"movetime={milliseconds}",
        "--option1": "Move Overhead=0",
        "--limit2": f"nodes={arguments.nodes}",
        "--games": arguments.games,
        "--openings": arguments.openings,
        "--resign-score": 500,
        "--draw-score": 20,
        "--concurrency": arguments.concurrency,
    }
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
        flags["--output"] = arguments.keep / f"{milliseconds}.pgn"
    command = [*BATCHMATE, "match", shlex.join(BATCHMATE), arguments.stockfish, "--json"]
    command += [f"{flag}={value}" for flag, value in flags.items()]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def plot(path: Path, results: dict[int, dict[str, Any]], nodes: int) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(
        xscale="log",
        xlabel="Batchmate's milliseconds a move",
        ylabel=f"Elo above Stockfish at {nodes:,} nodes",
    )
    axes.grid(alpha=0.3)
    axes.minorticks_off()
    axes.set_xticks(list(results), [str(milliseconds) for milliseconds in results])
    axes.plot(list(results), [result["elo"] for result in results.values()], "o-")
    for milliseconds, result in results.items():
        if result["elo_error"] is not None:
            axes.vlines(milliseconds, *result["elo_interval"])
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("openings")
    parser.add_argument("--milliseconds", type=int, nargs="+", default=[5, 15, 45, 135])
    parser.add_argument("--nodes", type=int, default=5000, help="Stockfish's")
    parser.add_argument("--games", type=int, default=80)
    parser.add_argument("--concurrency", type=int, default=2)
    parser.add_argument("--plot", type=Path, default=Path("strength.png"))
    parser.add_argument("--keep", type=Path, help="a folder for the games, so that a run resumes")
    parser.add_argument("--stockfish", default=STOCKFISH, required=not STOCKFISH)
    arguments = parser.parse_args()
    results = {}
    for milliseconds in arguments.milliseconds:
        results[milliseconds] = result = play(milliseconds, arguments)
        line = "+{wins} ={draws} -{losses}, {elo:+.0f} Elo".format(**result)
        print(f"{milliseconds} ms: {line}", flush=True)
    plot(arguments.plot, results, arguments.nodes)


if __name__ == "__main__":
    main()
