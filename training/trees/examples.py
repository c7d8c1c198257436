"""From data sets to the arrays that trees are fitted to, within a bound on memory."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data import DataSet
from batchmate.data.binpack.chunks import USUAL_UNIT
from batchmate.data.scores import values_of
from batchmate.nn.families.trees.encoding import TreeBatch
from batchmate.nn.families.trees.features import FEATURES
from batchmate.nn.score_curve import LogisticCurve
from batchmate.training.trainer.inputs import open_reader
from batchmate.training.trainer.samples import fill
from batchmate.training.trainer.settings import SHUFFLE_BUFFER
from batchmate.training.trees.settings import TreeSettings

Floats = NDArray[np.float32]
Records = NDArray[Any]

BATCH_SIZE = 8192
# The most that fitting holds for a position, XGBoost's share included.
# benchmarks/training/trees.py measures it.
BYTES_A_POSITION = {"regression": 400, "wdl": 500}


class Examples(NamedTuple):
    features: NDArray[np.int8]
    targets: Floats  # a column of q, or three of win, draw and loss


def training_records(sets: Sequence[DataSet], settings: TreeSettings) -> Iterator[Records]:
    """The start of the mix that a network would be trained on: as much as memory allows."""
    limit = (settings.max_memory << 20) // BYTES_A_POSITION[str(settings.objective)]

    def read(count: int, *, cycle: bool) -> Iterator[Records]:
        buffer_size = min(count, SHUFFLE_BUFFER)
        return _first(
            count, sets, settings, seed=settings.seed, buffer_size=buffer_size, cycle=cycle
        )

    if sets[0].weight is None or len(sets) == 1:
        return read(limit, cycle=False)
    # Weights hold only if a set can come round again, so the data's size sets the end.
    return read(max(sum(map(len, read(limit, cycle=False))), 1), cycle=True)


def joined(parts: Sequence[NDArray[Any]], purpose: str) -> NDArray[Any]:
    if not parts:
        raise DataError(f"the data has no positions to {purpose}")
    return np.concatenate(parts)


def _first(
    count: int, sets: Sequence[DataSet], settings: TreeSettings, **order: Any
) -> Iterator[Records]:
    reader = open_reader(sets, settings, batch_size=BATCH_SIZE, **order)
    with closing(iter(reader)) as batches:
        while count > 0 and (records := next(batches, None)) is not None:
            yield records[:count]
            count -= len(records)


def training_examples(sets: Sequence[DataSet], settings: TreeSettings) -> Examples:
    parts = [encode(records, settings) for records in training_records(sets, settings)]
    features = joined([part.features for part in parts], "train on")
    return Examples(features, np.concatenate([part.targets for part in parts]))


def encode(records: Records, settings: TreeSettings) -> Examples:
    features = np.empty((len(records), len(FEATURES)), np.int8)
    batch = TreeBatch(min(len(records), BATCH_SIZE))
    for start in range(0, len(records), BATCH_SIZE):
        fill(batch, records[start : start + BATCH_SIZE])
        features[start : start + batch.size] = batch.tensors(batch.size)["features"]
    return Examples(features, targets(records, settings))


def labelled_q(records: Records, settings: TreeSettings) -> Floats:
    """What the scores alone say."""
    units = np.where(records["unit"] > 0, records["unit"], settings.unit or USUAL_UNIT)
    assert settings.score_scale
    return values_of(records["score"], units, LogisticCurve(settings.score_scale))


def targets(records: Records, settings: TreeSettings) -> Floats:
    """As for a network, a drawn game gets the largest share of draws that leaves q as it is."""
    blend, results = settings.end_lambda, records["result"]
    q = blend * labelled_q(records, settings) + (1 - blend) * results
    draw = (results == 0) * (1 - np.abs(q))
    columns = [(1 - draw + q) / 2, draw, (1 - draw - q) / 2] if settings.objective == "wdl" else [q]
    return np.stack(columns, 1).astype(np.float32)
