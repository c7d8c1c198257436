"""Whether `improve` learns: a short run from a random network, then a match against its start.

The match is `batchmate match` over UCI on fresh openings, so the gates' luck has no part in it.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BATCHMATE = [sys.executable, "-m", "batchmate"]
RUN = (
    "--architecture native-32x32 --generations 4 --games 150 --nodes 48 --max-plies 200 "
    "--train-batch-size 256 --match-games 40"
)
MATCH = "--games 100 --nodes 100 --max-moves 150 --seed 1"
MARK = 200


def run(*words: str) -> dict[str, Any]:
    return json.loads(subprocess.check_output([*BATCHMATE, *words, "--json"]))


def measure(folder: Path, flags: list[str]) -> float:
    figures = run("improve", *RUN.split(), "--seed", "0", *flags, "--output", str(folder))
    seconds = os.times().children_user + os.times().children_system
    print((folder / "log.csv").read_text(), end="")
    print(f"by its own gates: {figures['elo']:+.0f} Elo, in {seconds:.0f} CPU seconds")
    engines = [
        shlex.join([*BATCHMATE, "--model", model.as_posix()])
        for model in (folder / "model.onnx", folder / "generation-0000" / "model.onnx")
    ]
    match = run("match", *engines, *MATCH.split())
    low = "unbounded" if match["elo_interval"][0] is None else f"{match['elo_interval'][0]:+.0f}"
    print(
        f"against its start: +{match['wins']} ={match['draws']} -{match['losses']}, "
        f"{match['elo']:+.0f} Elo (lower end of the 95% interval: {low})"
    )
    return match["elo"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to improve.")
    parser.add_argument("--output", type=Path, help="keep the run's folder here")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        elo = measure(arguments.output or Path(folder), flags)
    sys.exit(0 if elo >= MARK else f"short of {MARK} Elo")


if __name__ == "__main__":
    main()
