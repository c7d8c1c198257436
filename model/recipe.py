"""Makes the default network again: labels positions with Stockfish, then trains on them.

python -m batchmate.model.recipe FOLDER [--engine stockfish]

It leaves FOLDER/run/model.onnx. After a stop, the same command goes on.
"""

import argparse
import subprocess
import sys
from pathlib import Path

POSITIONS = 8_000_000
SHARD_SIZE = 100_000
LABELLING = "--depth 5 --seed 0"
TRAINING = (
    "--architecture native-256x64 --steps 10000 --batch-size 4096 --learning-rate 0.005 "
    "--weight-decay 0.08 --policy-weight 0.1 --start-lambda 1 --end-lambda 1 --score-scale 200 "
    "--device cpu --seed 0"
)


def batchmate(*arguments: object) -> None:
    if status := subprocess.call([sys.executable, "-m", "batchmate", *map(str, arguments)]):
        sys.exit(status)


def make_network(folder: Path, engine: str) -> None:
    labels = folder / "labels"
    folder.mkdir(parents=True, exist_ok=True)
    sizes = ("--positions", POSITIONS, "--shard-size", SHARD_SIZE)
    batchmate("generate", "--engine", engine, "--output", labels, *sizes, *LABELLING.split())
    # A game's side lines are chains of their own, so only a whole shard is free of near copies.
    validation, *training = sorted(labels.glob("shard-*.binpack"))[: POSITIONS // SHARD_SIZE]
    data = (*training, "--validation-data", validation)
    batchmate("train", *data, "--output", folder / "run", *TRAINING.split())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="stockfish", help="Stockfish 15.1")
    options = parser.parse_args()
    make_network(options.folder, options.engine)
