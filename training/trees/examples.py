"""From data sets to the arrays that trees are fitted to, within a bound on memory."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data import DataSet
from batchmate.data.binpack.chunks import USUAL_UNIT
from batchmate.data.loader.records import RECORD, known_results
from batchmate.data.loader.samples import fill
from batchmate.data.scores import values_of
from batchmate.nn.families.trees.encoding import TreeBatch
from batchmate.nn.families.trees.features import FEATURES
from batchmate.nn.score_curve import LogisticCurve
from batchmate.training.trainer.inputs import open_reader
from batchmate.training.trainer.settings import SHUFFLE_BUFFER
from batchmate.training.trees.settings import TreeSettings

Floats = NDArray[np.float32]
Records = NDArray[Any]

BATCH_SIZE = 8192
# The most that fitting holds for a position, XGBoost's share included.
# benchmarks/training/trees.py measures it.
BYTES_A_POSITION = {"regression": 400, "wdl": 500}
BYTES_READ_A_POSITION = 128  # more than an entry takes in any format
LEAST_BYTES_READ = 256 << 20


class FeatureRows(NamedTuple):
    features: NDArray[np.int8]
    targets: Floats  # a column of q, or three of win, draw and loss


def training_records(sets: Sequence[DataSet], settings: TreeSettings) -> Records:
    """The mix that a network would be trained on, or an even sample of it if memory is short."""
    limit = (settings.max_memory << 20) // BYTES_A_POSITION[str(settings.objective)]
    weights = [one.weight for one in sets if one.weight]
    groups = [[one] for one in sets] if weights else [list(sets)]
    samplers = [EvenSampler(group, settings, limit) for group in groups]
    total = min(sum(each.available for each in samplers), limit)
    if not total:
        raise DataError("the data has no positions to train on")
    quotas = [int(total * weight / sum(weights)) for weight in weights] or [total]
    return np.concatenate([each.draw(n) for each, n in zip(samplers, quotas, strict=True)])


class EvenSampler:
    """Draws from all over the sets. Of very large ones it reads only every so many chunks."""

    def __init__(self, sets: Sequence[DataSet], settings: TreeSettings, limit: int) -> None:
        self._sets, self._settings = sets, settings
        budget = max(limit * BYTES_READ_A_POSITION, LEAST_BYTES_READ)
        self._stride = max(sum(one.size for one in sets) // budget, 1)
        reader = open_reader(sets, settings, workers=self._stride, buffer_size=BATCH_SIZE)
        self.available = sum(map(len, reader))

    def draw(self, count: int) -> Records:
        """If there are too few, as for a small set with a large weight, they come round again."""
        if not count or not self.available:
            return np.empty(0, RECORD)
        # A few too many are let through, so that chance does not leave the sample short.
        share = min((count + 4 * math.sqrt(count)) / self.available, 1)
        settings = replace(self._settings, skip_random=1 - share * (1 - self._settings.skip_random))
        reader = open_reader(
            self._sets,
            settings,
            workers=self._stride,
            seed=settings.seed,
            buffer_size=min(count, SHUFFLE_BUFFER),
            batch_size=count,
            cycle=count > self.available,
        )
        with closing(iter(reader)) as batches:
            records: Records = next(batches, np.empty(0, RECORD))
        return records


def training_examples(sets: Sequence[DataSet], settings: TreeSettings) -> FeatureRows:
    return encode(training_records(sets, settings), settings)


def encode(records: Records, settings: TreeSettings) -> FeatureRows:
    features = np.empty((len(records), len(FEATURES)), np.int8)
    batch = TreeBatch(min(len(records), BATCH_SIZE))
    for start in range(0, len(records), BATCH_SIZE):
        fill(batch, records[start : start + BATCH_SIZE])
        features[start : start + batch.size] = batch.tensors(batch.size)["features"]
    return FeatureRows(features, targets(records, settings))


def labelled_q(records: Records, settings: TreeSettings) -> Floats:
    """What the scores alone say."""
    units = np.where(records["unit"] > 0, records["unit"], settings.unit or USUAL_UNIT)
    assert settings.score_scale
    return values_of(records["score"], units, LogisticCurve(settings.score_scale))


def targets(records: Records, settings: TreeSettings) -> Floats:
    """As for a network, a drawn game gets the largest share of draws that leaves q as it is.

    A game with no result has its score alone, and is as likely to be drawn as the others are.
    """
    blend, results, known = settings.end_lambda, records["result"], known_results(records)
    q = labelled_q(records, settings)
    q = np.where(known, blend * q + (1 - blend) * results, q)
    drawn = results == 0
    usual = drawn[known].mean() if known.any() else 0.5
    draw = np.where(known, drawn, np.float32(usual)) * (1 - np.abs(q))
    columns = [(1 - draw + q) / 2, draw, (1 - draw - q) / 2] if settings.objective == "wdl" else [q]
    return np.stack(columns, 1).astype(np.float32)
