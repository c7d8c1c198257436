"""`batchmate train`"""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from batchmate.cli.shared import Force, Json, Seed, Threads, show
from batchmate.common.errors import BatchmateError, OptionError
from batchmate.training.settings import BUILT_IN, Options, Settings

app = typer.Typer()

EXAMPLE = "Example: batchmate train labels/ more.binpack,unit=208 --holdout 0.01 --output run"
SEVERAL = "--validation-data"


class TrainCommand(TyperCommand):
    """Lets --validation-data take every value up to the next flag, as a shell's glob needs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = False
        for argument in args:
            if argument.startswith("-"):
                listing = argument.partition("=")[0] == SEVERAL
            elif listing and spread[-1] != SEVERAL:
                spread.append(SEVERAL)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@app.command(cls=TrainCommand, epilog=EXAMPLE)
def train(
    context: typer.Context,
    data: Annotated[
        list[str],
        typer.Argument(help="Files, folders or globs; each may add ,weight=W and ,unit=U."),
    ],
    output: Annotated[Path, Option(help="The run's folder; it gets model.onnx.")],
    validation_data: Annotated[
        list[str] | None, Option(help="One set or several; by default the training sets.")
    ] = None,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, help="Validate on this share of games, and never train on it."),
    ] = Settings.holdout,
    validation_size: Annotated[
        int, Option(min=1, max=10_000_000, help="Positions to validate on.")
    ] = Settings.validation_size,
    validate_every: Annotated[
        int, Option(min=1, help="Steps between validations, each with a checkpoint.")
    ] = Settings.validate_every,
    architecture: Annotated[
        str | None, Option(help="native-WIDTH (by default 256), or residual-BLOCKSxCHANNELS.")
    ] = None,
    init: Annotated[
        str | None, Option(help=f"Start from this network; '{BUILT_IN}' is the built-in one.")
    ] = None,
    steps: Annotated[int, Option(min=1, help="Batches to train on.")] = Settings.steps,
    batch_size: Annotated[
        int, Option(min=2, max=262_144, help="Positions a step.")
    ] = Settings.batch_size,
    learning_rate: Annotated[
        float, Option(min=0, help="At its peak; it falls to 0 by the last step.")
    ] = Settings.learning_rate,
    weight_decay: Annotated[float, Option(min=0, help="AdamW's.")] = Settings.weight_decay,
    policy_weight: Annotated[
        float, Option(min=0, help="The policy loss's weight; the value's is 1.")
    ] = Settings.policy_weight,
    start_lambda: Annotated[
        float, Option(min=0, max=1, help="The score's share of the value target, at first.")
    ] = Settings.start_lambda,
    end_lambda: Annotated[
        float, Option(min=0, max=1, help="The same at the end; the rest is the game's result.")
    ] = Settings.end_lambda,
    score_scale: Annotated[
        float | None, Option(min=0, help="Expected score is sigmoid(centipawns / this).")
    ] = None,
    unit: Annotated[
        float | None, Option(min=0, help="Score units to a pawn, for sets that do not say.")
    ] = None,
    skip_filler: Annotated[
        bool, Option("--skip-filler/--keep-filler", help="Scores of 0 that only fill a chain.")
    ] = Settings.skip_filler,
    shuffle_buffer: Annotated[
        int, Option(min=1, max=1_000_000_000, help="Positions held for shuffling.")
    ] = Settings.shuffle_buffer,
    patience: Annotated[
        int, Option(min=0, help="Stop after this many validations without a gain; 0 never stops.")
    ] = Settings.patience,
    tolerance: Annotated[
        float,
        Option(min=0, help="A smaller fall in validation loss is no gain; implies patience 1."),
    ] = Settings.tolerance,
    match: Annotated[
        str | None, Option(help=f"Play checkpoints against this network, or '{BUILT_IN}'.")
    ] = None,
    match_games: Annotated[int, Option(min=2, help="Games a match.")] = Options.match_games,
    match_nodes: Annotated[int, Option(min=1, help="Nodes a move.")] = Options.match_nodes,
    match_every: Annotated[
        int, Option(min=1, help="Validations between matches.")
    ] = Options.match_every,
    search: Annotated[
        list[str] | None, Option(help="NAME=VALUE: a search parameter to store in the network.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, or cuda with mixed precision.")] = "auto",
    threads: Threads = 1,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a network on binpacks. The same command goes on after a stop."""
    settings = Settings(**{each.name: context.params[each.name] for each in fields(Settings)})
    options = Options(
        device=device,
        threads=threads,
        search=dict(map(parse_parameter, search or ())),
        baseline=network_path(match),
        match_games=match_games,
        match_nodes=match_nodes,
        match_every=match_every,
        force=force,
    )
    require_extra()
    from batchmate.data import DataSet
    from batchmate.training.loader import USUAL_UNIT
    from batchmate.training.train import Sources, train

    sources = Sources(
        [DataSet.parse(text) for text in data],
        [DataSet.parse(text) for text in validation_data or ()],
        network_path(init),
    )
    for each in (*sources.training, *sources.validation):
        if not (unit or each.unit) and None in each.units():
            note = f"{each.name} records no score unit: taking {USUAL_UNIT:g} to a pawn; see --unit"
            print("batchmate:", note, file=sys.stderr)
    with training_bar() as progress:
        figures = train(sources, output, settings, options, progress)
    show(figures, as_json=as_json)


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "tensorboard", "matplotlib"))):
        raise BatchmateError("training needs PyTorch and its tools: pip install 'batchmate[train]'")


def network_path(text: str | None) -> Path | None:
    if text == BUILT_IN:
        return Path(str(resources.files("batchmate.model")), "default.onnx")
    return None if text is None else Path(text)


def parse_parameter(text: str) -> tuple[str, str]:
    from batchmate.search.parameters import PARAMETERS

    name, _, value = text.partition("=")
    for parameter in PARAMETERS:
        if value and parameter.name.lower() == name.lower():
            return parameter.name, str(parameter.parse(value))
    raise OptionError(f"--search takes a search parameter's NAME=VALUE, got {text!r}")


@contextmanager
def training_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[speed]}"))
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("training", total=None, speed="")

        def advance(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # Work done before a resume is no part of the speed.
                bar.reset(task, total=total, completed=done, speed="")
            bar.update(task, completed=done, speed=f"{bar.tasks[0].speed or 0:,.0f} positions/s")

        yield advance
