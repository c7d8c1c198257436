"""`batchmate eval`"""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from batchmate.cli.shared import (
    BatchSize,
    Chess960,
    Json,
    Model,
    Precision,
    Provider,
    Threads,
    notify,
)
from batchmate.common.errors import PositionError
from batchmate.common.terminal import echo

if TYPE_CHECKING:
    from batchmate.nn.prediction import Prediction

MOVES_SHOWN = 5
POSITIONS_AT_ONCE = 4096

app = typer.Typer()


@app.command("eval", epilog="Example: batchmate eval positions.txt --model maia-1900.pb.gz --json")
def evaluate(
    file: Annotated[Path, typer.Argument(help="A line is `FEN [moves ...]`; - is stdin.")],
    chess960: Chess960 = False,
    model: Model = None,
    provider: Provider = "auto",
    precision: Precision = "auto",
    batch_size: BatchSize = 0,
    threads: Threads = 1,
    as_json: Json = False,
) -> None:
    """Print the network's own output for each position, with no search."""
    from batchmate.board.formats.epd import STDIN, read_positions
    from batchmate.nn.evaluator import Evaluator

    games = read_positions(file, chess960=chess960)
    # A program at the other end of a pipe may wait for each answer before it asks again.
    at_once = 1 if file == STDIN else POSITIONS_AT_ONCE
    chunk = list(islice(games, at_once))
    if not chunk and file != STDIN:
        raise PositionError(f"{file} holds no position")
    with Evaluator(
        model,
        provider=provider,
        precision=precision,
        batch_size=batch_size,
        threads=threads,
        report=notify,
    ) as evaluator:
        while chunk:
            for game, prediction in zip(chunk, evaluator.evaluate(chunk), strict=True):
                echo((as_record if as_json else as_text)(game.fen(), prediction))
            chunk = list(islice(games, at_once))


def as_record(fen: str, prediction: "Prediction") -> str:
    record = {
        "fen": fen,
        "q": prediction.q,
        "wdl": prediction.wdl.tolist(),
        "policy": {move.uci(): prior for move, prior in prediction.policy.items()},
    }
    if prediction.moves_left is not None:
        record["moves_left"] = prediction.moves_left
    return json.dumps(record, allow_nan=False)


def as_text(fen: str, prediction: "Prediction") -> str:
    parts = [fen, f"q {prediction.q:+.3f}", "wdl {:.3f} {:.3f} {:.3f}".format(*prediction.wdl)]
    if prediction.moves_left is not None:
        parts.append(f"plies left {prediction.moves_left:.0f}")
    likeliest = islice(prediction.policy.items(), MOVES_SHOWN)
    parts.append(" ".join(f"{move} {prior:.1%}" for move, prior in likeliest) or "no legal move")
    return " | ".join(parts)
