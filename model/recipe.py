"""Makes the default network again: labels positions with Stockfish, then trains on them.

python -m batchmate.model.recipe FOLDER [--engine stockfish]

It leaves FOLDER/third/model.onnx. After a stop, the same command goes on.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import chess.pgn

OWN_GAMES = (
    "--games 2000 --nodes 100 --temperature-plies 12 --resign 0.15 --played-out 0 --max-plies 130"
    " --seed 0"
)
FIRST_BOOK_PLY, BOOK_STEP, DECIDED_PLIES = 12, 3, 10
VARIED = "opening=65,random=5,chess960=15,endgame=15"
# Positions, seed and starts. Openings come from the book of own games, except in the first.
SETS = {
    "general": (15_250_000, 20, "opening=55,random=6,chess960=15,endgame=23,mating=1"),
    "own": (25_000_000, 21, "opening=1"),
    "varied": (39_500_000, 23, VARIED),
    "validation": (250_000, 24, VARIED),
}
MATING = "--positions 100000 --depth 5 --endgame-depth 2 --seed 22 --starts mating=1"
TRAINING = "--policy-weight 0.05 --batch-size 16384 --shuffle-buffer 8000000 --device cpu"
# Each stage's weights for the sets, and its settings.
STAGES: dict[str, tuple[dict[str, float], str]] = {
    "first": (
        {"general": 60, "own": 64},
        "--architecture native-512x64 --steps 7000 --learning-rate 0.008 --weight-decay 0.02",
    ),
    "second": (
        {"general": 60, "own": 100, "mating": 1.2},
        "--steps 7000 --learning-rate 0.004 --weight-decay 0.015 --seed 1",
    ),
    "third": (
        {"varied": 87, "general": 6, "own": 6.4, "mating": 0.6},
        "--steps 7500 --learning-rate 0.004 --weight-decay 0.015 --seed 2",
    ),
}


def batchmate(*arguments: object) -> None:
    if status := subprocess.call([sys.executable, "-m", "batchmate", *map(str, arguments)]):
        sys.exit(status)


def write_book(games: Path, book: Path) -> None:
    """Every few positions of the games, but for their ends."""
    fens = []
    for path in sorted(games.glob("shard-*.pgn")):
        with path.open(encoding="utf-8") as text:
            while game := chess.pgn.read_game(text):
                board = game.board()
                for move in list(game.mainline_moves())[:-DECIDED_PLIES]:
                    board.push(move)
                    if board.ply() >= FIRST_BOOK_PLY and board.ply() % BOOK_STEP == 0:
                        fens.append(board.fen())
    book.write_text("\n".join(fens) + "\n", encoding="utf-8")


def label(folder: Path, engine: str) -> None:
    teacher, book = folder / "teacher.nnue", folder / "own.epd"
    # Stockfish takes no space in the name, so it runs in the folder.
    program = Path(shutil.which(engine) or engine).absolute()
    export = f"export_net {teacher.name}\nquit\n"
    subprocess.run([program], input=export, text=True, cwd=folder, check=True)
    batchmate("selfplay", "--output", folder / "games", *OWN_GAMES.split())
    write_book(folder / "games", book)
    for name, (positions, seed, starts) in SETS.items():
        flags = f"--positions {positions} --seed {seed} --starts {starts} --endgame-depth 1".split()
        books = () if name == "general" else ("--book", book)
        batchmate("generate", "--engine", teacher, "--output", folder / name, *flags, *books)
    batchmate("generate", "--engine", engine, "--output", folder / "mating", *MATING.split())


def make_network(folder: Path, engine: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    label(folder, engine)
    start: tuple[object, ...] = ()
    for stage, (weights, settings) in STAGES.items():
        sets = [f"{folder / name},weight={weight}" for name, weight in weights.items()]
        data = (*sets, "--validation-data", folder / "validation")
        flags = f"{settings} {TRAINING}".split()
        batchmate("train", *data, "--output", folder / stage, *start, *flags)
        start = ("--init", folder / stage / "model.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="stockfish", help="Stockfish 15.1")
    options = parser.parse_args()
    make_network(options.folder, options.engine)
