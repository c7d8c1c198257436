"""`batchmate train`"""

import importlib.util
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from batchmate.cli.shared import Cluster, Force, Json, Seed, SkipBadChunks, Threads, notify, show
from batchmate.common.errors import BatchmateError, OptionError
from batchmate.model.built_in import DEFAULT, starting_network
from batchmate.training.trainer.settings import (
    BUILT_IN,
    NetworkSettings,
    RunOptions,
    parse_architecture,
)
from batchmate.training.trees.settings import KINDS, TreeSettings

if TYPE_CHECKING:
    from batchmate.data import DataSet

app = typer.Typer()

EXAMPLE = "Example: batchmate train labels/ more.binpack,unit=208 --holdout 0.01 --output run"
SEVERAL = "--validation-data"
NETWORK_OPTIONS = ("match", "match_games", "match_nodes", "match_every", "skip_bad_chunks")
FLAG_NAMES = {"trees": "steps", "checkpoint_every": "validate_every"}  # where a flag has two
tree_option = partial(Option, rich_help_panel="Tree models")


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
    kind: Annotated[str, Option(help="network, or a tree model: gbdt or forest.")] = "network",
    validation_data: Annotated[
        list[str] | None, Option(help="One set or several; by default the training sets.")
    ] = None,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, help="Validate on this share of games, and never train on it."),
    ] = NetworkSettings.holdout,
    validation_size: Annotated[
        int, Option(min=1, max=10_000_000, help="Positions to validate on.")
    ] = NetworkSettings.validation_size,
    validate_every: Annotated[
        int,
        Option(
            "--validate-every",
            "--checkpoint-every",
            min=1,
            help="Steps between validations, each with a checkpoint; for trees 10.",
        ),
    ] = NetworkSettings.validate_every,
    architecture: Annotated[
        str | None, Option(help="native-WIDTH (by default 256), or residual-BLOCKSxCHANNELS.")
    ] = None,
    init: Annotated[
        str | None, Option(help=f"Start from this model; '{BUILT_IN}' is the built-in one.")
    ] = None,
    steps: Annotated[
        int,
        Option(
            "--steps",
            "--trees",
            min=1,
            help="Batches to train on, or trees (gbdt 300, forest 100).",
        ),
    ] = NetworkSettings.steps,
    batch_size: Annotated[
        int, Option(min=2, max=262_144, help="Positions a step.")
    ] = NetworkSettings.batch_size,
    learning_rate: Annotated[
        float,
        Option(min=0, help="At its peak; it falls to 0 by the last step. For gbdt a steady 0.15."),
    ] = NetworkSettings.learning_rate,
    weight_decay: Annotated[float, Option(min=0, help="AdamW's.")] = NetworkSettings.weight_decay,
    policy_weight: Annotated[
        float, Option(min=0, help="The policy loss's weight; the value's is 1.")
    ] = NetworkSettings.policy_weight,
    start_lambda: Annotated[
        float, Option(min=0, max=1, help="The score's share of the value target, at first.")
    ] = NetworkSettings.start_lambda,
    end_lambda: Annotated[
        float, Option(min=0, max=1, help="The same at the end; the rest is the game's result.")
    ] = NetworkSettings.end_lambda,
    score_scale: Annotated[
        float | None, Option(min=0, help="Expected score is sigmoid(centipawns / this).")
    ] = None,
    unit: Annotated[
        float | None, Option(min=0, help="Score units to a pawn, for sets that do not say.")
    ] = None,
    skip_filler: Annotated[
        bool, Option("--skip-filler/--keep-filler", help="Scores of 0 that only fill a chain.")
    ] = NetworkSettings.skip_filler,
    skip_bad_chunks: SkipBadChunks = False,
    shuffle_buffer: Annotated[
        int, Option(min=1, max=1_000_000_000, help="Positions held for shuffling.")
    ] = NetworkSettings.shuffle_buffer,
    patience: Annotated[
        int, Option(min=0, help="Stop after this many validations without a gain; 0 never stops.")
    ] = NetworkSettings.patience,
    tolerance: Annotated[
        float,
        Option(min=0, help="A smaller fall in validation loss is no gain; implies patience 1."),
    ] = NetworkSettings.tolerance,
    match: Annotated[
        str | None, Option(help=f"Play checkpoints against this network, or '{BUILT_IN}'.")
    ] = None,
    match_games: Annotated[int, Option(min=2, help="Games a match.")] = RunOptions.match_games,
    match_nodes: Annotated[int, Option(min=1, help="Nodes a move.")] = RunOptions.match_nodes,
    match_every: Annotated[
        int, Option(min=1, help="Validations between matches.")
    ] = RunOptions.match_every,
    search: Annotated[
        list[str] | None, Option(help="NAME=VALUE: a search parameter to store in the network.")
    ] = None,
    objective: Annotated[str | None, tree_option(help="regression (the default) or wdl.")] = None,
    growth: Annotated[
        str, tree_option(help="depth: level by level; leaf: the best leaf first.")
    ] = TreeSettings.growth,
    max_depth: Annotated[
        int | None, tree_option(min=0, max=64, help="0 is no limit. By level: gbdt 7, forest 12.")
    ] = None,
    max_leaves: Annotated[
        int | None,
        tree_option(min=0, max=1 << 24, help="0 is no limit. By leaf: gbdt 128, forest 2048."),
    ] = None,
    row_rate: Annotated[
        str, tree_option(help="Positions for each tree: a rate, or a word as below.")
    ] = TreeSettings.row_rate,
    feature_rate: Annotated[
        str,
        tree_option(help="For each split: a rate, all, half, third, two-thirds, sqrt, log2, auto."),
    ] = TreeSettings.feature_rate,
    min_samples: Annotated[
        int, tree_option(min=1, max=1 << 30, help="The fewest positions on each side of a split.")
    ] = TreeSettings.min_samples,
    min_gain: Annotated[
        float,
        tree_option(min=0, max=1e12, help="The least that a split must lower the summed error."),
    ] = TreeSettings.min_gain,
    max_memory: Annotated[
        int, tree_option(min=1, help="MiB for the positions; those that do not fit are left out.")
    ] = TreeSettings.max_memory,
    grid: Annotated[
        list[str] | None,
        Option(help="FLAG=A,B,C: try every combination on Ray Tune; may be repeated."),
    ] = None,
    cluster: Cluster = None,
    workers: Annotated[
        int | None, Option(min=1, max=65536, help="On Ray: workers, or trials at once.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, or cuda with mixed precision.")] = "auto",
    threads: Threads = 1,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a network or a tree model on binpacks. The same command goes on after a stop."""
    settings = read_settings(context, kind.lower())
    axes = read_grid(context, grid or (), vars(settings))
    if workers and cluster is None and not axes:
        raise OptionError("--workers goes with --cluster or --grid; on one machine, give --threads")
    options = RunOptions(
        device=device,
        threads=threads,
        search=dict(map(parse_parameter, search or ())),
        baseline=DEFAULT if match == BUILT_IN else Path(match) if match else None,
        match_games=match_games,
        match_nodes=match_nodes,
        match_every=match_every,
        skip_bad_chunks=skip_bad_chunks,
        force=force,
        cluster=cluster,
        workers=workers,
    )
    run = trainer_for(settings)
    from batchmate.data import DataSet
    from batchmate.training.trainer.grid import name_of, search_grid
    from batchmate.training.trainer.inputs import TrainingInputs

    sources = TrainingInputs(
        [DataSet.parse(text) for text in data],
        [DataSet.parse(text) for text in validation_data or ()],
        start_of(init, output, force),
    )
    if not unit:
        sets = {"data": sources.training, "validation_data": sources.validation}
        settle_units(sets, None if force else output, skip_damage=skip_bad_chunks)
    counted = "trials" if axes else "trees" if kind.lower() in KINDS else "positions"
    with training_bar(counted) as progress:
        if axes:
            figures = search_grid(run, sources, output, settings, options, axes, progress)
        else:
            figures = run(sources, output, settings, options, progress)
    for message in figures.pop("damage", ()):
        notify(f"skipped {message}")
    for trial in figures.get("trials", ()):
        if "error" in trial:
            point = {name: trial[name] for name in axes}
            notify(f"the trial {name_of(point)} failed: {trial['error']}")
    show(figures if as_json else in_brief(figures), as_json=as_json)


def read_settings(context: typer.Context, kind: str) -> Any:
    """A flag that is not given takes the kind's own default, and another kind's flag is refused."""
    if kind not in ("network", *KINDS):
        raise OptionError(f"--kind must be network, gbdt or forest, got {kind!r}")
    given: dict[str, Any] = {
        name: value.lower() if isinstance(value, str) else value
        for name, value in context.params.items()
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    for_networks = {each.name for each in fields(NetworkSettings)} | set(NETWORK_OPTIONS)
    for_trees = {each.name for each in fields(TreeSettings)}
    foreign = for_trees - for_networks - {"kind"} if kind == "network" else for_networks - for_trees
    for name in sorted(foreign & given.keys()):
        raise OptionError(f"--{name.replace('_', '-')} does not go with --kind {kind}")
    if kind != "network" and given.get("device", "cpu") not in ("auto", "cpu"):
        raise OptionError("trees are grown on the CPU; leave out --device")
    chosen = NetworkSettings if kind == "network" else TreeSettings
    return chosen(**{each.name: given[each.name] for each in fields(chosen) if each.name in given})


def read_grid(
    context: typer.Context, texts: Sequence[str], names: Collection[str]
) -> dict[str, list[object]]:
    """Each value is checked as its flag's would be."""
    axes: dict[str, list[object]] = {}
    for text in texts:
        flag, _, values = (part.strip() for part in text.lower().partition("="))
        name = flag.lstrip("-").replace("-", "_")
        name = FLAG_NAMES.get(name, name)
        if name not in names or not values:
            raise OptionError(
                f"--grid takes a setting of this kind of model as FLAG=A,B,C, got {text!r}"
            )
        for value in values.split(","):
            words = ["DATA", "--output=DIR", f"--{name.replace('_', '-')}={value.strip()}"]
            axes.setdefault(name, []).append(
                context.command.make_context("train", words).params[name]
            )
    for architecture in axes.get("architecture", ()):
        parse_architecture(str(architecture))
    return axes


def settle_units(
    sets_by_setting: Mapping[str, Sequence["DataSet"]], resumed: Path | None, *, skip_damage: bool
) -> None:
    from batchmate.data.scoring.units import measure_units

    measure_units(sets_by_setting, resumed, skip_damage=skip_damage)
    for each in itertools.chain(*sets_by_setting.values()):
        if each.measured_unit:
            notify(f"{each.name} records no score unit: measured {each.measured_unit:g} to a pawn")


def require_extra(library: str = "torch") -> None:
    if not all(map(importlib.util.find_spec, (library, "tensorboard", "matplotlib"))):
        raise BatchmateError(f"training needs {library} and more: pip install 'batchmate[train]'")


def trainer_for(settings: NetworkSettings | TreeSettings) -> Callable[..., dict[str, Any]]:
    if isinstance(settings, NetworkSettings):
        require_extra()
        from batchmate.training.trainer.loop import train

        return train
    require_extra("xgboost")
    from batchmate.training.trees.train import train_trees

    return train_trees


def in_brief(figures: dict[str, Any]) -> dict[str, Any]:
    """A line each for what JSON gives in full."""
    from batchmate.training.trainer.grid import name_of

    brief = dict(figures)
    if "importance" in figures:
        leading = list(figures["importance"].items())[:5]
        brief["importance"] = ", ".join(f"{name} {share:.0%}" for name, share in leading)
    if "trials" in figures:
        brief |= {"best": name_of(figures["best"]), "trials": len(figures["trials"])}
    return brief


def start_of(init: str | None, output: Path, force: bool, copy: Path | None = None) -> Path | None:
    if init == BUILT_IN:
        return starting_network(output, force=force, copy=copy)
    return None if init is None else Path(init)


def parse_parameter(text: str) -> tuple[str, str]:
    from batchmate.search.parameters import PARAMETERS

    name, _, value = text.partition("=")
    for parameter in PARAMETERS:
        if value and parameter.name.lower() == name.lower():
            return parameter.name, str(parameter.parse(value))
    raise OptionError(f"--search takes a search parameter's NAME=VALUE, got {text!r}")


@contextmanager
def training_bar(counted: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[speed]}"))
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("training", total=None, speed="")

        def advance(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # Work done before a resume is no part of the speed.
                bar.reset(task, total=total, completed=done, speed="")
            rate = f"{bar.tasks[0].speed or 0:,.0f} positions/s"
            speed = rate if counted == "positions" else f"{done} of {total} {counted}"
            bar.update(task, completed=done, speed=speed)

        yield advance
