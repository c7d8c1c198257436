"""A block of trees: the unit of work, and a checkpoint. It is a model file of XGBoost's own.

A forest's blocks are independent. Each of a boosted model's fits what those before it have left.
Either way a block depends on the data, the settings and its number, and on no state of XGBoost's.
"""

import functools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xgboost
from numpy.typing import NDArray

from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write
from batchmate.data.loader.mixer import derive_seed
from batchmate.nn.families.trees.features import FEATURES
from batchmate.training.trainer.inputs import TrainingInputs
from batchmate.training.trees.examples import Floats, training_examples
from batchmate.training.trees.links import link_for
from batchmate.training.trees.model import read_model
from batchmate.training.trees.settings import TreeSettings

FORMAT_VERSION = 1
DEFAULT_LEARNING_RATE = 0.15
CACHED_HISTOGRAMS = 1024  # XGBoost would keep 65,536, of about 20 KB each, for a deep tree.
ROWS_AT_ONCE = 1 << 16


class TreeBlock(NamedTuple):
    start: int  # trees of this run that come before
    size: int
    path: Path


@dataclass(frozen=True)
class GrowthTask:
    """All that a worker needs. Tasks are equal if they are of one run of one command."""

    token: str
    inputs: TrainingInputs = field(compare=False)
    settings: TreeSettings = field(compare=False)
    folder: Path = field(compare=False)
    threads: int = field(compare=False)

    def blocks(self) -> Iterator[TreeBlock]:
        total, step = self.settings.trees, self.settings.validate_every
        for start in range(0, total, step):
            size = min(step, total - start)
            yield TreeBlock(start, size, self.folder / f"{start + size:06}.json")


def grow_block(task: GrowthTask, block: TreeBlock) -> bytes:
    """Return the block's file, having made it if need be."""
    if not block.path.exists():
        content = grower_for(task).grow(block).save_raw("json")
        with atomic_write(block.path) as file:
            file.write(content)
    return block.path.read_bytes()


def open_block(content: bytes, path: Path, threads: int) -> xgboost.Booster:
    booster = xgboost.Booster({"nthread": threads})
    try:
        if not content.rstrip().endswith(b"}"):  # XGBoost aborts on an empty file.
            raise ValueError
        booster.load_model(bytearray(content))
        version = int(booster.attr("batchmate_format") or "")
    except ValueError:  # XGBoost's own error is one.
        raise JobError(
            f"{path} is damaged; delete it, and the same command grows it again"
        ) from None
    if version != FORMAT_VERSION:
        raise JobError(f"{path} needs a later version of Batchmate")
    return booster


def sums_of(booster: xgboost.Booster, features: NDArray[np.int8]) -> Floats:
    sums: Floats = booster.inplace_predict(features, predict_type="margin", validate_features=False)
    return sums.reshape(len(features), -1)


class RowSlices(xgboost.DataIter):
    """XGBoost's working memory for taking data in goes by the size of the pieces."""

    def __init__(self, features: NDArray[np.int8], targets: Floats) -> None:
        super().__init__()
        self._features, self._targets, self._start = features, targets, 0

    def next(self, input_data: Any) -> bool:
        if self._start >= len(self._features):
            return False
        rows = slice(self._start, self._start + ROWS_AT_ONCE)
        input_data(data=self._features[rows].astype(np.float32), label=self._targets[rows])
        self._start = rows.stop
        return True

    def reset(self) -> None:
        self._start = 0


def binned(features: NDArray[np.int8], targets: Floats, threads: int) -> xgboost.DMatrix:
    # Each whole number gets a bin, which saves XGBoost a slow search for quantiles.
    values = np.clip(np.arange(-127, 128)[:, None], features.min(0), features.max(0))
    bins = xgboost.QuantileDMatrix(values.astype(np.float32), nthread=1)
    # On the main thread, Ctrl-C would be lost in XGBoost's callback and cut the data short.
    with ThreadPoolExecutor(1) as thread:
        slices = RowSlices(features, targets)
        return thread.submit(xgboost.QuantileDMatrix, slices, ref=bins, nthread=threads).result()


class BlockGrower:
    def __init__(self, task: GrowthTask) -> None:
        self._task, self._link = task, link_for(task.settings)
        self._features, self._targets = training_examples(task.inputs.training, task.settings)
        self._matrix = binned(self._features, self._targets, task.threads)
        self._sums = np.zeros_like(self._targets)
        self._inherited = self._summed = 0  # trees of `init`, and of this run that are in the sums
        if task.inputs.init:
            init = read_model(task.inputs.init)
            self._inherited = init.trees
            if not task.settings.is_forest:
                self._sums = init.ensemble.sums(self._features, self._link.width)

    def grow(self, block: TreeBlock) -> xgboost.Booster:
        is_forest = self._task.settings.is_forest
        if not is_forest:
            self._catch_up(block.start)
        curvature = np.ones_like(self._sums)

        def objective(sums: Floats, _: xgboost.DMatrix) -> tuple[Floats, Floats]:
            total = self._sums + sums.reshape(self._sums.shape)
            return self._link.gradient(total, self._targets), curvature

        rounds = 1 if is_forest else block.size
        booster = xgboost.train(self._parameters(block), self._matrix, rounds, obj=objective)
        booster.feature_names = list(FEATURES)
        booster.set_attr(batchmate_format=str(FORMAT_VERSION), positions=str(len(self._features)))
        return booster

    def _catch_up(self, trees: int) -> None:
        """Always from the files, so that a new worker has the very same sums as an old one."""
        for block in self._task.blocks():
            if self._summed <= block.start < trees:
                booster = open_block(block.path.read_bytes(), block.path, self._task.threads)
                self._sums += sums_of(booster, self._features)
                self._summed = block.start + block.size

    def _parameters(self, block: TreeBlock) -> dict[str, object]:
        settings, (rows, columns) = self._task.settings, self._features.shape
        features = math.ceil(round(settings.share_of_features(columns) * columns, 6))
        shared = {
            "tree_method": "hist",
            "grow_policy": "lossguide" if settings.growth == "leaf" else "depthwise",
            "max_depth": settings.depth,
            "max_leaves": settings.leaves,
            "subsample": settings.share_of_rows(rows),
            "colsample_bynode": min((features + 0.5) / columns, 1),  # XGBoost rounds down.
            "min_child_weight": settings.min_samples,
            "min_split_loss": settings.min_gain,
            "max_cached_hist_node": CACHED_HISTOGRAMS,
            "base_score": 0.0,
            "seed": derive_seed(settings.seed, self._inherited + block.start) >> 33,
            "nthread": self._task.threads,
            "verbosity": 0,
        }
        if settings.is_forest:
            return shared | {"learning_rate": 1, "reg_lambda": 0, "num_parallel_tree": block.size}
        return shared | {"learning_rate": settings.learning_rate or DEFAULT_LEARNING_RATE}


# A worker's process keeps the data from one block to the next.
grower_for = functools.lru_cache(maxsize=1)(BlockGrower)
