"""From data sets to tensors."""

import threading
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data import DataSet, Filters, Reader
from batchmate.data.binpack.chunks import USUAL_UNIT
from batchmate.data.files.damage import Losses
from batchmate.data.scores import values_of
from batchmate.nn.score_curve import LogisticCurve
from batchmate.training.networks.architecture import Architecture, Tensors
from batchmate.training.trainer.samples import fill, policy_targets
from batchmate.training.trainer.settings import NetworkSettings

Records = NDArray[Any]


class SampleEncoder:
    """Turns records into what a network and its loss take. Any thread may call it."""

    def __init__(self, network: Architecture, settings: NetworkSettings) -> None:
        assert settings.score_scale
        self._network, self._curve = network, LogisticCurve(settings.score_scale)
        self._unit = np.float32(settings.unit or USUAL_UNIT)
        self._capacity = settings.batch_size
        self._local = threading.local()

    def __call__(self, records: Records, visits: NDArray[np.uint16] | None = None) -> Tensors:
        if not hasattr(self._local, "batch") or self._local.batch.capacity < len(records):
            self._local.batch = self._network.new_batch(max(self._capacity, len(records)))
        counts, best = fill(self._local.batch, records)
        units = np.where(records["unit"] > 0, records["unit"], self._unit)
        arrays = self._network.inputs(self._local.batch) | {
            "counts": counts,
            "best": best,
            "expected": (1 + values_of(records["score"], units, self._curve)) / 2,
            "result": records["result"].astype(np.float32),
        }
        if visits is not None and visits.size:
            arrays["policy"] = policy_targets(records, visits, int(counts.max()))
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def training_reader(
    sets: Sequence[DataSet],
    settings: NetworkSettings,
    encode: SampleEncoder,
    threads: int,
    shard: tuple[int, int] = (0, 1),
    losses: Losses | None = None,
) -> Reader:
    """`shard` is this learner's number, and how many share the data."""
    return _reader(
        sets,
        settings,
        losses,
        batch_size=settings.batch_size,
        seed=settings.seed,
        buffer_size=settings.shuffle_buffer,
        cycle=True,
        worker=shard[0],
        workers=shard[1],
        threads=threads,
        transform=encode,
        visits=True,
    )


def validation_records(
    sets: Sequence[DataSet], settings: NetworkSettings, losses: Losses | None = None
) -> Records:
    """One fixed sample, so that a run's validations can be compared."""
    reader = _reader(
        sets,
        settings,
        losses,
        batch_size=settings.validation_size,
        buffer_size=max(settings.shuffle_buffer // 4, settings.validation_size),
        held_out=settings.holdout > 0,
    )
    with closing(iter(reader)) as batches:
        records: Records | None = next(batches, None)
    if records is None:
        where = "the held-out games" if settings.holdout else ", ".join(each.name for each in sets)
        raise DataError(f"there are no positions to validate on in {where}")
    return records


def _reader(
    sets: Sequence[DataSet], settings: NetworkSettings, losses: Losses | None, **arguments: Any
) -> Reader:
    """Damage is an error, unless there are `losses` to count it in."""
    reader = Reader(
        sets,
        filters=Filters(filler=settings.skip_filler),
        holdout=settings.holdout,
        skip_bad_chunks=losses is not None,
        **arguments,
    )
    reader.losses = losses or reader.losses
    return reader
