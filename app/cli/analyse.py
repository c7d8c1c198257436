"""`batchmate analyse`"""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from batchmate.cli import shared
from batchmate.common.errors import DataError

DEFAULT_MOVETIME = 500

app = typer.Typer()


@app.command(epilog="Example: batchmate analyse wac.epd --movetime 1000")
def analyse(
    file: Annotated[Path, typer.Argument(help="An EPD test suite.")],
    movetime: Annotated[
        int | None, typer.Option(min=1, help="Milliseconds a position; 500 with no other limit.")
    ] = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="Nodes a position.")] = None,
    depth: Annotated[int | None, typer.Option(min=1, help="Depth a position.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(help="A UCI option, as NAME=VALUE; may be repeated.")
    ] = None,
    chess960: shared.Chess960 = False,
    model: shared.Model = None,
    provider: shared.Provider = "auto",
    precision: shared.Precision = "auto",
    batch_size: shared.BatchSize = 0,
    threads: shared.Threads = 1,
    as_json: shared.Json = False,
) -> None:
    """Count the positions of a test suite that are solved."""
    from batchmate.arena.analysis import solving, suite_text
    from batchmate.arena.analysis.analyst import Analyst
    from batchmate.arena.analysis.suite import read_suite
    from batchmate.arena.driver import split_option
    from batchmate.engine.limits import Limits
    from batchmate.engine.options import Options

    options = Options()
    flags = {
        "WeightsFile": model,
        "Provider": provider,
        "Precision": precision,
        "BatchSize": batch_size,
        "Threads": threads,
        "Move Overhead": 0,
    }
    for name, value in [*flags.items(), *map(split_option, option or ())]:
        options.set(name, value)
    if not (movetime or nodes or depth):
        movetime = DEFAULT_MOVETIME
    limits = Limits(move_time=movetime and movetime / 1000, nodes=nodes, depth=depth)
    problems = read_suite(file, chess960=chess960, encoding="utf-8", skip=shared.notify)
    if not problems:
        raise DataError(f"{file} holds no position")
    answers = []
    with (
        contextlib.closing(Analyst(options, limits, shared.notify)) as analyst,
        shared.progress_bar("positions") as advance,
    ):
        for problem in problems:
            answers.append(solving.solve(analyst, problem))
            advance(len(answers), len(problems))
    if as_json:
        shared.show(solving.figures(answers), as_json=True)
    else:
        text = f"{suite_text.table(answers)}\n\n{suite_text.summary(answers)}\n"
        sys.stdout.buffer.write(text.encode())
