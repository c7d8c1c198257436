"""A run's folder: the defaults that depend on it or on the data, and what may change in it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

from batchmate.common.job import folder_job, recorded_settings
from batchmate.data import DataSet
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.files.damage import DamageReport
from batchmate.data.files.reading import read_chunks
from batchmate.training.trainer.inputs import TrainingInputs, open_reader
from batchmate.training.trainer.settings import (
    FINE_TUNING_RATE,
    CommonSettings,
    NetworkSettings,
    RunOptions,
)

AnySettings = TypeVar("AnySettings", bound=CommonSettings)

CHECKPOINT = "checkpoint.pt"
BLOCKS = "trees"
TRIALS = "trials"
USUAL_HOLDOUT = 0.01
LARGER_HOLDOUTS = (0.03, 0.1, 0.3)  # The last is for data of so few games that the rest give none.
ENOUGH_HELD_OUT = 2000  # positions
SURELY_ENOUGH = 1_000_000  # entries, of which the usual share is


def with_defaults(
    settings: AnySettings,
    given: Collection[str],
    inputs: TrainingInputs,
    output: Path,
    options: RunOptions,
) -> AnySettings:
    """Choose those that are not `given`. A run that has begun keeps what it began with."""
    has_begun = any((output / name).exists() for name in (CHECKPOINT, BLOCKS, TRIALS))
    begun = recorded_settings(output) if has_begun and not options.force else {}
    chosen: dict[str, Any] = {}
    if begun and begun.get("holdout_version", 1) == 1:  # It held nothing out unless it was told to.
        chosen["holdout_version"] = 1
    elif "holdout" not in given and not (inputs.validation or inputs.stream):
        chosen["holdout"] = choose_holdout(inputs.training, settings, options.skip_bad_chunks)
    if "learning_rate" not in given and inputs.init and isinstance(settings, NetworkSettings):
        chosen["learning_rate"] = begun.get("learning_rate") or FINE_TUNING_RATE
    return replace(settings, **chosen)


def choose_holdout(sets: Sequence[DataSet], settings: CommonSettings, skip_damage: bool) -> float:
    """The least share that gives enough to validate on, or 0 if the games cannot be parted."""
    on_damage = DamageReport().add if skip_damage else None
    chunks = (chunk for one in sets for path in one.files for chunk in read_chunks(path, on_damage))
    if any(total >= SURELY_ENOUGH for total in accumulate(Decoder(c).count() for c in chunks)):
        return USUAL_HOLDOUT

    def count(share: float, *, held_out: bool) -> int:
        reader = open_reader(
            sets,
            replace(settings, holdout=share, skip_random=0),
            DamageReport() if skip_damage else None,
            held_out=held_out,
            shuffle=False,
            buffer_size=ENOUGH_HELD_OUT,
            batch_size=ENOUGH_HELD_OUT,
        )
        with closing(iter(reader)) as batches:
            return len(next(batches, ()))

    chosen = 0.0
    for share in (USUAL_HOLDOUT, *LARGER_HOLDOUTS):
        held = count(share, held_out=True)
        if (chosen and share == LARGER_HOLDOUTS[-1]) or held > count(share, held_out=False):
            break
        chosen = share if held else 0.0
        if held == ENOUGH_HELD_OUT:
            break
    return chosen


@contextmanager
def training_job(
    inputs: TrainingInputs,
    output: Path,
    settings: CommonSettings,
    products: Sequence[str],
    *,
    force: bool,
    varied: Collection[str] = (),
) -> Iterator[None]:
    """Lock the folder, for the run that it holds or a longer one. `varied` are a grid's axes."""
    wanted = {name: value for name, value in asdict(settings).items() if name not in varied}
    wanted |= inputs.describe() | ({"grid": sorted(varied)} if varied else {})
    compared, begun = dict(wanted), recorded_settings(output)
    # A run that began before there was such a setting had what is now its default.
    for name in wanted.keys() - begun.keys() if begun else ():
        if name == "holdout_version" or wanted[name] == getattr(type(settings), name, None):
            del compared[name]
    if "steps" in begun and "steps" in wanted and not force:
        usual = settings.usual_steps
        if (wanted["steps"] or usual) >= (begun["steps"] or usual):
            compared["steps"] = begun["steps"]
    kind = "train --grid" if varied else "train"
    with folder_job(
        kind, output, settings=compared, inputs=inputs.files(), products=products, force=force
    ) as job:
        job.update_record(settings=wanted)
        yield
