"""Makes the default network, stage by stage, or trains it for one stage more.

    python -m batchmate.model.recipe FOLDER --start FILE
    python -m batchmate.model.recipe FOLDER --labels 200000000 --steps 30000

The first repeats STAGES from FILE, which is the network of Batchmate 0.1.0; that release has its
recipe. The second goes on from the built-in network, with new labels; if its result is shipped, add
its stage to STAGES. Each leaves FOLDER/default.onnx. After a stop, the same command goes on.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import chess.pgn

from batchmate.common.files import atomic_write


class Stage(NamedTuple):
    seed: int  # of the labels; a later stage with the same seed adds to them
    labels: int
    endings: int  # more labels, of technical endings alone
    steps: int
    learning_rate: float
    restarts_dormant_units: bool = False
    start_share: float = 0  # of the weights that it began from, averaged into its result


FIRST_STAGE = 4  # The first three made the network of Batchmate 0.1.0.
STAGES = (
    Stage(31, labels=19_000_000, endings=0, steps=580, learning_rate=0.003),
    Stage(31, labels=44_500_000, endings=0, steps=5400, learning_rate=0.003),
    Stage(131, 94_000_000, 4_000_000, 19_000, learning_rate=0.003, restarts_dormant_units=True),
    Stage(231, 90_000_000, 3_800_000, 10_400, learning_rate=0.002, start_share=0.3),
    Stage(331, 200_000_000, 8_444_444, 30_000, learning_rate=0.002),
)

OWN_GAMES = (
    "--games 2000 --nodes 100 --temperature-plies 12 --resign 0.15 --played-out 0 --max-plies 130"
    " --seed 0"
)
FIRST_BOOK_PLY, BOOK_STEP, DECIDED_PLIES, FEWEST_BOOK_PIECES = 12, 3, 10, 22
LABELLING = "--temperature 20 --endgame-depth 0 --shard-size 250000"
WHOLE_GAMES = "--starts opening=56,book=4,random=3,chess960=15,endgame=8,imbalance=12,mating=2"
# The teacher knows which endings are drawn, but whole games reach too few for a network to learn.
ENDINGS, ENDINGS_SEED_OFFSET = "--starts technical=1 --bad-moves 1", 2
VALIDATION = "--seed 32 --positions 100000"
TRAINING = (
    "--batch-size 32768 --weight-decay 0.02 --policy-weight 0.05 --shuffle-buffer 8000000"
    " --validate-every 900 --device cpu"
)
# The games that win, draw and loss are fitted on.
CALIBRATION = (
    "--games 700 --tc 1+0.01 --resign-score 400 --draw-score 15 --time-margin 200 --seed 1"
)
CORES = os.cpu_count() or 1


def run(module: str, *arguments: object) -> None:
    if status := subprocess.call([sys.executable, "-m", module, *map(str, arguments)]):
        sys.exit(status)


def batchmate(*arguments: object) -> None:
    run("batchmate", *arguments)


def export_teacher(folder: Path, engine: str) -> Path:
    # Stockfish takes no space in the name, so it runs in the folder.
    program, teacher = Path(shutil.which(engine) or engine).absolute(), folder / "teacher.nnue"
    export = f"export_net {teacher.name}\nquit\n"
    subprocess.run([program], input=export, text=True, cwd=folder, check=True)
    return teacher


def write_book(folder: Path, network: Path) -> Path:
    """Every few early positions of the network's own games; one start in five is the usual one."""
    games, book, fens = folder / "games", folder / "own.epd", []
    if book.exists():
        return book
    batchmate("selfplay", "--model", network, "--output", games, *OWN_GAMES.split())
    for path in sorted(games.glob("shard-*.pgn")):
        with path.open(encoding="utf-8") as text:
            while game := chess.pgn.read_game(text):
                board = game.board()
                for move in list(game.mainline_moves())[:-DECIDED_PLIES]:
                    board.push(move)
                    is_due = board.ply() >= FIRST_BOOK_PLY and board.ply() % BOOK_STEP == 0
                    if is_due and board.occupied.bit_count() >= FEWEST_BOOK_PIECES:
                        fens.append(board.fen())
    fens += [chess.STARTING_FEN] * (len(fens) // 4)
    with atomic_write(book) as file:
        file.write("".join(f"{fen}\n" for fen in fens).encode())
    return book


def calibrate(network: Path, folder: Path) -> None:
    player, games = shlex.join([sys.executable, "-m", "batchmate"]), folder / "calibration.pgn"
    flags = ("--option", f"WeightsFile={network}", "--concurrency", CORES, *CALIBRATION.split())
    batchmate("match", player, player, "--output", games, *flags)
    run("batchmate.training.wdl_fit", network, games, "--output", folder / "default.onnx")


def label(folder: Path, teacher: Path, network: Path, stage: Stage) -> tuple[list[Path], Path]:
    """Returns the training data and the validation data."""
    data, validation = [folder / "labels"], folder / "validation"
    generate = ("generate", "--engine", teacher, *LABELLING.split())
    whole_games = (*generate, "--book", write_book(folder, network), *WHOLE_GAMES.split())
    batchmate(*whole_games, *VALIDATION.split(), "--output", validation)
    batchmate(*whole_games, "--seed", stage.seed, "--positions", stage.labels, "--output", data[0])
    if stage.endings:
        data.append(folder / "endings")
        batchmate(
            *(*generate, *ENDINGS.split(), "--seed", stage.seed + ENDINGS_SEED_OFFSET),
            *("--positions", stage.endings, "--output", data[1]),
        )
    return data, validation


def make_network(folder: Path, engine: str, network: Path, stages: Sequence[Stage]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    teacher = export_teacher(folder, engine)
    for number, stage in enumerate(stages, FIRST_STAGE):
        output = folder / f"stage-{number}"
        if not (done := folder / f"stage-{number}.onnx").exists():
            data, validation = label(folder / f"data-{stage.seed}", teacher, network, stage)
            if stage.restarts_dormant_units:
                start = folder / f"start-{number}.onnx"
                run("batchmate.training.restart_units", network, validation, "--output", start)
                network = start
            batchmate(
                *("train", *data, "--validation-data", validation, "--init", network),
                *("--steps", stage.steps, "--learning-rate", stage.learning_rate),
                *("--seed", number - 1, "--threads", CORES, "--output", output, *TRAINING.split()),
            )
            # `train` would refuse the folder once a later stage has added labels.
            if stage.start_share:
                run(
                    *("batchmate.training.average_weights", network, output / "model.onnx"),
                    *("--start-share", stage.start_share, "--output", done),
                )
            else:
                (output / "model.onnx").replace(done)
        network = done
    calibrate(network, folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="stockfish", help="Stockfish 15.1")
    parser.add_argument("--start", type=Path, default=Path(__file__).with_name("default.onnx"))
    parser.add_argument(
        "--labels", type=int, help="new positions for one more stage; endings are added"
    )
    parser.add_argument("--steps", type=int, help="its batches, of 32,768 positions")
    parser.add_argument("--learning-rate", type=float, default=STAGES[-1].learning_rate)
    parser.add_argument("--seed", type=int, default=STAGES[-1].seed + 100, help="of its labels")
    options = parser.parse_args()
    stages: Sequence[Stage] = STAGES
    if options.labels and options.steps:
        endings = options.labels * STAGES[-1].endings // STAGES[-1].labels
        stages = [
            Stage(options.seed, options.labels, endings, options.steps, options.learning_rate)
        ]
    elif options.labels or options.steps or options.start == parser.get_default("start"):
        parser.error("give --labels and --steps for one more stage, or --start to repeat them all")
    make_network(options.folder.absolute(), options.engine, options.start, stages)


if __name__ == "__main__":
    main()
