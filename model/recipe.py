"""Makes the default network again: labels positions with Stockfish, then trains on them.

python -m batchmate.model.recipe FOLDER [--engine stockfish]

It leaves FOLDER/finish/model.onnx. After a stop, the same command goes on.
"""

import argparse
import subprocess
import sys
from pathlib import Path

SHARD_SIZE = 100_000
DEEP_SHARDS, QUICK_SHARDS, FIRST_SHARDS = 99, 302, 79
DEEP = "--depth 5 --seed 0"
QUICK = (
    "--depth 1 --endgame-depth 4 --seed 1 "
    "--starts opening=38,random=8,chess960=20,endgame=32,mating=2"
)
TRAINING = "--policy-weight 0.1 --start-lambda 1 --end-lambda 1 --score-scale 200 --device cpu"
FIRST = (
    "--architecture native-256x64 --steps 10000 --batch-size 4096 --learning-rate 0.005 "
    "--weight-decay 0.08 --seed 0"
)
MAIN = "--steps 10000 --batch-size 8192 --learning-rate 0.005 --weight-decay 0.025 --seed 1"
FINISH = "--steps 1500 --batch-size 8192 --learning-rate 0.001 --weight-decay 0.025 --seed 2"


def batchmate(*arguments: object) -> None:
    if status := subprocess.call([sys.executable, "-m", "batchmate", *map(str, arguments)]):
        sys.exit(status)


def label(folder: Path, engine: str, shards: int, settings: str) -> list[Path]:
    sizes = ("--positions", shards * SHARD_SIZE, "--shard-size", SHARD_SIZE)
    batchmate("generate", "--engine", engine, "--output", folder, *sizes, *settings.split())
    return sorted(folder.glob("shard-*.binpack"))[:shards]


def make_network(folder: Path, engine: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # A game's side lines are chains of their own, so only a whole shard is free of near copies.
    validation, *deep = label(folder / "deep", engine, DEEP_SHARDS, DEEP)
    quick = label(folder / "quick", engine, QUICK_SHARDS, QUICK)
    stages = (
        ("first", deep[:FIRST_SHARDS], FIRST),
        ("main", deep + quick, MAIN),
        ("finish", deep, FINISH),  # The better teacher has the last word.
    )
    start: tuple[object, ...] = ()
    for name, shards, settings in stages:
        data = (*shards, "--validation-data", validation)
        flags = f"{settings} {TRAINING}".split()
        batchmate("train", *data, "--output", folder / name, *start, *flags)
        start = ("--init", folder / name / "model.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="stockfish", help="Stockfish 15.1")
    options = parser.parse_args()
    make_network(options.folder, options.engine)
