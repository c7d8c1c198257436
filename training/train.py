"""A training run, as a job that the same command can always go on with."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from batchmate.common.errors import JobError, OptionError
from batchmate.common.job import folder_job
from batchmate.common.outputs import refuse_input
from batchmate.data import DataSet
from batchmate.nn.network import load_network
from batchmate.training import history, loader
from batchmate.training.architecture import Tensors
from batchmate.training.checkpoint import load_checkpoint, save_checkpoint
from batchmate.training.export import (
    ARCHITECTURE_KEY,
    SCORE_SCALE_KEY,
    SEARCH_PREFIX,
    export,
    load_weights,
    new_network,
    trained_metadata,
)
from batchmate.training.learner import Learner, choose_device
from batchmate.training.settings import (
    DEFAULT_ARCHITECTURE,
    DEFAULT_SCORE_SCALE,
    Options,
    Settings,
    architecture_name,
)
from batchmate.training.sparring import spar

MODEL = "model.onnx"
CHECKPOINT = "checkpoint.pt"
LOG = "log.csv"
EVENTS = "tensorboard"
LOSS_PLOT = "loss.png"
ELO_PLOT = "elo.png"
PROBE_SIZE = 256  # positions on which each export is checked

Progress = Callable[[int, int], None]  # positions done, and in all


@dataclass(frozen=True)
class Sources:
    training: Sequence[DataSet]
    validation: Sequence[DataSet] = ()
    init: Path | None = None

    def files(self) -> list[Path]:
        data = [file for each in (*self.training, *self.validation) for file in each.files]
        return [*data, self.init] if self.init else data

    def describe(self) -> dict[str, object]:
        """What the files' fingerprints leave unsaid."""
        return {
            role: [[len(each.files), each.weight, each.unit] for each in sets]
            for role, sets in (("data", self.training), ("validation_data", self.validation))
        }


def train(
    sources: Sources,
    output: Path,
    settings: Settings,
    options: Options,
    progress: Progress = lambda done, total: None,
) -> dict[str, object]:
    """Train, or go on training, and return the figures of the best network."""
    if sources.validation and settings.holdout:
        raise OptionError("give --validation-data or --holdout, not both")
    refuse_input(output, [Path(each.name) for each in (*sources.training, *sources.validation)])
    if options.baseline:
        refuse_input(output / MODEL, [options.baseline])
        load_network(options.baseline)  # Better to fail now than at the first match.
    inherited = trained_metadata(sources.init) if sources.init else {}
    settings = _complete(settings, inherited)
    metadata = {key: value for key, value in inherited.items() if key.startswith(SEARCH_PREFIX)}
    metadata |= {SEARCH_PREFIX + name: value for name, value in options.search.items()}
    metadata[ARCHITECTURE_KEY] = str(settings.architecture)
    metadata[SCORE_SCALE_KEY] = str(settings.score_scale)
    torch.set_num_threads(options.threads)
    # Adam's averages for rows that are seldom seen decay into denormals, which are very slow.
    torch.set_flush_denormal(True)
    try:
        # Whatever is wrong with the inputs shows before the folder is tied to them.
        run = Run(sources, output, settings, options, metadata)
        with folder_job(
            "train",
            output,
            settings=asdict(settings) | sources.describe(),
            inputs=sources.files(),
            products=(MODEL, CHECKPOINT, LOG, EVENTS, LOSS_PLOT, ELO_PLOT),
            force=options.force,
        ):
            return run.complete(progress)
    except RuntimeError as error:
        # On the CPU, PyTorch has no error type for it.
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise JobError(
                "out of memory; lower --batch-size, or train a smaller network"
            ) from None
        raise
    finally:
        torch.set_flush_denormal(False)


def _complete(settings: Settings, inherited: Mapping[str, str]) -> Settings:
    usual = inherited.get(ARCHITECTURE_KEY, DEFAULT_ARCHITECTURE)
    architecture = architecture_name(settings.architecture or usual)
    if inherited and architecture != usual:
        raise OptionError(
            f"--init is a {usual} network, so --architecture cannot be {architecture}"
        )
    scale = settings.score_scale or float(inherited.get(SCORE_SCALE_KEY, DEFAULT_SCORE_SCALE))
    return replace(settings, architecture=architecture, score_scale=scale)


class Run:
    def __init__(
        self,
        sources: Sources,
        folder: Path,
        settings: Settings,
        options: Options,
        metadata: Mapping[str, str],
    ) -> None:
        self._folder, self._metadata = folder, metadata
        self._settings, self._options = settings, options
        torch.manual_seed(settings.seed)
        network = new_network(metadata[ARCHITECTURE_KEY])
        if sources.init:
            load_weights(network, sources.init)
        self._learner = Learner(network, settings, choose_device(options.device))
        self._exported = new_network(metadata[ARCHITECTURE_KEY])  # stays on the CPU
        self._sampler = loader.Sampler(network, settings)
        self._reader = loader.training_reader(
            sources.training, settings, self._sampler, options.threads
        )
        self._validation = loader.validation_records(
            sources.validation or sources.training, settings
        )
        self._rows: list[history.Row] = []
        self._best_weights: Tensors = {}

    def complete(self, progress: Progress) -> dict[str, object]:
        if (self._folder / CHECKPOINT).exists():
            self._resume()
        with closing(iter(self._reader)) as samples:
            while not self._is_over():
                self._record(self._train_a_while(samples, progress))
        self._export(self._best_weights, self._folder / MODEL)
        history.write_log(self._folder / LOG, self._rows)
        losses = ("training_loss", "validation_loss")
        history.plot(self._folder / LOSS_PLOT, self._rows, "loss", *losses)
        return self._figures()

    def _is_over(self) -> bool:
        settings = self._settings
        stalled = history.has_stalled(self._rows, settings.patience, settings.tolerance)
        return stalled or self._learner.step >= settings.steps

    def _train_a_while(self, samples: Iterator[Tensors], progress: Progress) -> history.Row:
        """Train up to the next validation."""
        settings, learner = self._settings, self._learner
        steps = min(settings.validate_every, settings.steps - learner.step)
        start, cpu_start = time.perf_counter(), time.process_time()
        waited, total = 0.0, torch.zeros(())
        for _ in range(steps):
            asked = time.perf_counter()
            sample = next(samples)
            waited += time.perf_counter() - asked
            total = total + learner.learn(sample)
            progress(learner.step * settings.batch_size, settings.steps * settings.batch_size)
        return {
            "step": learner.step,
            "training_loss": float(total) / steps,
            "learning_rate": learner.learning_rate,
            "lambda": learner.blend,
            "seconds": time.perf_counter() - start,
            "cpu_seconds": time.process_time() - cpu_start,
            "loader_seconds": waited,
        }

    def _record(self, row: history.Row) -> None:
        """Validate, and save the run. Whatever comes before the checkpoint is safe to do twice."""
        records, size = self._validation, self._settings.batch_size
        figures = self._learner.validate(
            self._sampler(records[start : start + size]) for start in range(0, len(records), size)
        )
        row |= {"validation_loss": figures.pop("loss"), **figures}
        if not math.isfinite(row["validation_loss"]):
            raise JobError(f"training diverged by step {row['step']}; lower --learning-rate")
        self._rows.append(row)
        if history.best_row(self._rows) is row:
            self._best_weights = self._learner.weights()
            self._export(self._best_weights, self._folder / MODEL)
        if self._options.baseline and self._match_is_due():
            row |= self._spar(self._options.baseline)
            history.plot(self._folder / ELO_PLOT, self._rows, "Elo against the baseline", "elo")
        history.write_events(self._folder / EVENTS, row)
        history.write_log(self._folder / LOG, self._rows)
        state = {"reader": self._reader.state_dict(), "history": self._rows}
        state |= {"best_weights": self._best_weights, **self._learner.state_dict()}
        save_checkpoint(self._folder / CHECKPOINT, state)

    def _match_is_due(self) -> bool:
        return len(self._rows) % self._options.match_every == 0 or self._is_over()

    def _spar(self, baseline: Path) -> history.Row:
        with tempfile.TemporaryDirectory() as folder:
            candidate = Path(folder, MODEL)
            self._export(self._learner.weights(), candidate)
            return spar(candidate, baseline, self._options)

    def _resume(self) -> None:
        path = self._folder / CHECKPOINT
        state = load_checkpoint(path)
        try:
            self._learner.load_state_dict(state)
            self._reader.load_state_dict(state["reader"])
            self._rows, self._best_weights = state["history"], state["best_weights"]
        except (KeyError, RuntimeError):
            raise JobError(f"{path} is another run's; delete it to start again") from None

    def _export(self, weights: Tensors, path: Path) -> None:
        self._exported.load_state_dict(weights)
        export(self._exported, path, self._metadata, self._validation[:PROBE_SIZE])

    def _figures(self) -> dict[str, object]:
        best = history.best_row(self._rows)
        positions = self._learner.step * self._settings.batch_size
        seconds, cpu_seconds, waited = (
            max(sum(row[name] for row in self._rows), 1e-6)
            for name in ("seconds", "cpu_seconds", "loader_seconds")
        )
        names = ("validation_loss", "value_error", "policy_loss", "policy_accuracy", "elo")
        return {
            "model": str(self._folder / MODEL),
            "steps": self._learner.step,
            "best_step": best["step"],
            "stopped_early": self._learner.step < self._settings.steps,
            "positions": positions,
            "validation_positions": len(self._validation),
            **{name: best[name] for name in names if name in best},
            "positions_per_second": round(positions / seconds),
            "positions_per_cpu_second": round(positions / cpu_seconds),
            "loader_wait": waited / seconds,
        }
