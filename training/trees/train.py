"""A tree model's run, as a job that the same command can always go on with."""

import math
import secrets
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.cluster.pools import open_pool
from batchmate.common.errors import OptionError
from batchmate.common.job import RECORD_NAME
from batchmate.common.outputs import remove_temporaries
from batchmate.common.pool import InProcess, Pool
from batchmate.nn.score_curve import DEFAULT_SCORE_SCALE
from batchmate.training.trainer import history
from batchmate.training.trainer.history import LOG, LOSS_PLOT, MODEL
from batchmate.training.trainer.inputs import TrainingInputs
from batchmate.training.trainer.job import BLOCKS, training_job
from batchmate.training.trainer.settings import RunOptions
from batchmate.training.trees import examples, explain
from batchmate.training.trees.blocks import (
    GrowthTask,
    TreeBlock,
    grow_block,
    grower_for,
    open_block,
    sums_of,
)
from batchmate.training.trees.ensemble import Ensemble
from batchmate.training.trees.examples import Floats
from batchmate.training.trees.links import link_for, loss_of, q_of
from batchmate.training.trees.model import SEARCH, TreeModel, export, read_model
from batchmate.training.trees.settings import TreeSettings

IMPORTANCE_PLOT = "importance.png"
SAMPLE_SIZE = 65536  # of training positions, for the training loss and the material count
PROBE_SIZE = 4096  # positions on which the export is checked


def train_trees(
    inputs: TrainingInputs,
    output: Path,
    settings: TreeSettings,
    options: RunOptions,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, object]:
    """Grow trees, or go on growing them, and return the figures of the model that is kept."""
    inputs.check(output, settings.holdout)
    init = read_model(inputs.init) if inputs.init else None
    settings = _complete(settings, init)
    # Whatever is wrong with the inputs shows before the folder is tied to them.
    run = TreeRun(inputs, settings, options, init)
    products = (MODEL, BLOCKS, LOG, LOSS_PLOT, IMPORTANCE_PLOT)
    with training_job(inputs, output, settings, products, force=options.force):
        folder = output.absolute() / BLOCKS
        folder.mkdir(exist_ok=True)
        remove_temporaries(folder)
        task = GrowthTask(secrets.token_hex(), inputs.anchored(), settings, folder, options.threads)
        with closing(_grown(task, options, output)) as blocks:
            for block, content in blocks:
                run.add(block, content)
                history.write_log(output / LOG, run.rows)
                progress(block.start + block.size, settings.trees)
                if history.has_stalled(run.rows, settings.patience, settings.tolerance):
                    break
        return run.finish(output)


def _complete(settings: TreeSettings, init: TreeModel | None) -> TreeSettings:
    objective = settings.objective or (init.objective if init else "regression")
    if init and (init.kind, init.objective) != (settings.kind, objective):
        raise OptionError(
            f"--init goes on only with --kind {init.kind} --objective {init.objective}"
        )
    scale = settings.score_scale or (init.score_scale if init else DEFAULT_SCORE_SCALE)
    return replace(settings, objective=objective, score_scale=scale)


def _grown(
    task: GrowthTask, options: RunOptions, output: Path
) -> Generator[tuple[TreeBlock, bytes], None, None]:
    work = partial(grow_block, task)
    with ExitStack() as stack:
        stack.callback(grower_for.cache_clear)
        pool: Pool = InProcess()
        if options.cluster is not None:
            shared = [output / RECORD_NAME]
            pool = stack.enter_context(
                open_pool(options.cluster, options.workers, threads=options.threads, shared=shared)
            )
        if task.settings.is_forest:
            yield from pool.in_order(work, task.blocks())
            return
        # XGBoost could share a tree among workers, but they would listen on every interface.
        for block in task.blocks():
            yield from pool.in_order(work, [block])


class TreeRun:
    """Judges the blocks as they come, by XGBoost's own predictions, and joins them."""

    def __init__(
        self,
        inputs: TrainingInputs,
        settings: TreeSettings,
        options: RunOptions,
        init: TreeModel | None,
    ) -> None:
        self._settings, self._threads, self._link = settings, options.threads, link_for(settings)
        self._search = {**SEARCH, **(init.search if init else {}), **options.search}
        self._validation = inputs.validation_records(settings)
        trained = examples.training_records(inputs.training, settings)
        sample = trained[:: math.ceil(len(trained) / SAMPLE_SIZE)]
        # The validation positions come first in these, and then the training sample.
        records, self._split = np.concatenate([self._validation, sample]), len(self._validation)
        self._features, self._targets = examples.encode(records, settings)
        self._labels = examples.labelled_q(records, settings)
        self._parts: list[tuple[Ensemble, int]] = []  # each with its number of trees
        self._total = np.zeros(self._targets.shape)
        self._kept: tuple[int, history.Row, Floats] | None = None  # parts, figures and values
        self._positions = 0
        self.rows: list[history.Row] = []
        # More trees do a forest no harm, so its best validation is mere chance.
        self._keeps_last = settings.is_forest or not inputs.can_judge(settings)
        if init:
            sums = init.ensemble.sums(self._features, self._link.width)
            values = self._include(init.ensemble, init.trees, sums)
            if not self._keeps_last:
                self._validate(0, values)

    def add(self, block: TreeBlock, content: bytes) -> None:
        booster = open_block(content, block.path, self._threads)
        self._positions = int(booster.attr("positions") or 0)
        sums = sums_of(booster, self._features)
        values = self._include(Ensemble.from_xgboost(content), block.size, sums)
        self._validate(block.start + block.size, values)

    def _validate(self, step: int, values: Floats) -> None:
        held, trained = slice(self._split), slice(self._split, None)
        row = {
            "step": step,
            "training_loss": loss_of(values[trained], self._targets[trained]),
            "validation_loss": loss_of(values[held], self._targets[held]),
            "value_error": self._error(q_of(values)),
        }
        self.rows.append(row)
        if self._keeps_last or history.best_row(self.rows) is row:
            self._kept = len(self._parts), row, values[held]

    def finish(self, folder: Path) -> dict[str, object]:
        assert self._kept and self._settings.objective and self._settings.score_scale
        (count, row, values), settings = self._kept, self._settings
        ensembles, sizes = zip(*self._parts[:count], strict=True)
        weights = [size / sum(sizes) for size in sizes] if settings.is_forest else None
        ensemble = Ensemble.join(ensembles, weights)
        model = TreeModel(
            ensemble,
            sum(sizes),
            settings.kind,
            self._settings.objective,
            self._settings.score_scale,
            self._search,
        )
        probe = slice(PROBE_SIZE)
        difference = export(model, settings, folder / MODEL, self._validation[probe], values[probe])
        importance = explain.importance(ensemble.gains)
        explain.plot_importance(folder / IMPORTANCE_PLOT, importance)
        history.plot(folder / LOSS_PLOT, self.rows, "loss", "training_loss", "validation_loss")
        material = explain.MaterialCount(self._features[self._split :], self._labels[self._split :])
        return {
            "model": str(folder / MODEL),
            "steps": self.rows[-1]["step"],
            "best_step": row["step"],
            "stopped_early": self.rows[-1]["step"] < settings.trees,
            "trees": model.trees,
            "nodes": ensemble.nodes,
            "positions": self._positions,
            "holdout": settings.holdout,
            "validation_positions": self._split,
            "validation_loss": row["validation_loss"],
            "value_error": row["value_error"],
            "material_error": self._error(material.q(self._features)),
            "export_error": difference,
            "importance": importance,
        }

    def _include(self, ensemble: Ensemble, trees: int, sums: Floats) -> Floats:
        """Return the values of the model so far. A part of a forest is the mean of its trees."""
        self._parts.append((ensemble, trees))
        is_forest = self._settings.is_forest
        self._total += sums * trees if is_forest else sums
        divisor = sum(size for _, size in self._parts) if is_forest else 1
        return self._link.apply((self._total / divisor).astype(np.float32))

    def _error(self, q: NDArray[Any]) -> float:
        return float(np.square(q - self._labels)[: self._split].mean())
