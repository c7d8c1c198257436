"""Flags and output that several commands share."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from batchmate.common.terminal import echo
from batchmate.engine.options import Options
from batchmate.nn.settings import PROVIDERS

Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Chess960 = Annotated[bool, typer.Option("--chess960", help="Castling is king takes rook.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output that already exists.")]
SkipBadChunks = Annotated[
    bool, typer.Option("--skip-bad-chunks", help="Leave out what is damaged, and report it.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**64 - 1, help="The same seed gives the same result.")
]
DrawnSeed = Annotated[
    int | None,
    typer.Option(min=0, max=2**64 - 1, help="By default a new output draws one, and keeps it."),
]

Model = Annotated[Path | None, typer.Option(help="Network file; by default the built-in one.")]
Provider = Annotated[str, typer.Option(help=f"One of {', '.join(PROVIDERS)}.")]
Precision = Annotated[str, typer.Option(help="auto, fp32, fp16 or int8.")]
BatchSize = Annotated[int, typer.Option(min=0, max=4096, help="Positions a batch; 0 chooses.")]
Threads = Annotated[int, typer.Option(min=1, max=256, help="CPU cores to use.")]

Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: its head's HOST:PORT, or local.")
]


def engine_options(
    model: Path | None, provider: str, precision: str, batch_size: int, threads: int
) -> Options:
    device = {"Provider": provider, "Precision": precision, "BatchSize": batch_size}
    return Options().changed({"WeightsFile": model, "Threads": threads, **device})


def show(figures: Mapping[str, object], *, as_json: bool) -> None:
    """Print a command's result: one JSON object, or a line for each figure."""
    if as_json:
        echo(json.dumps(figures, allow_nan=False))
        return
    for name, value in figures.items():
        text = f"{value:.6g}" if isinstance(value, float) else value
        echo(f"{name.replace('_', ' ')}: {text}")


def notify(notice: str) -> None:
    echo("batchmate:", notice, file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `advance(done, total)`, which draws on stderr if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
