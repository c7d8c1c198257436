"""Whether a network's chances of a win, a draw and a loss come true in games.

python -m benchmarks.training.calibration GAMES.pgn... [--model FILE]

The games are from a `batchmate match` of the network against itself, and not the one that its
model was fitted on.
"""

import argparse
import sys
from pathlib import Path

from batchmate.nn.network import load_network
from batchmate.training.wdl_fit import calibration, read_observations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, nargs="+")
    parser.add_argument("--model", help="by default the built-in network")
    arguments = parser.parse_args()
    model = load_network(arguments.model).wdl_model or sys.exit("the network has no wdl_model")
    tenths = calibration(model, read_observations(arguments.games))
    print("chance      cases  predicted   real")
    for tenth, (cases, predicted, real) in tenths.items():
        print(f"{10 * tenth:2}-{10 * tenth + 10:3}% {cases:9,} {predicted:10.1%} {real:6.1%}")
    gap = max(abs(tenth.predicted - tenth.real) for tenth in tenths.values())
    print(f"largest gap: {100 * gap:.1f} points")


if __name__ == "__main__":
    main()
