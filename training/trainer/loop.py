"""A training run, as a job that the same command can always go on with."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from batchmate.cluster.pools import connected
from batchmate.common.errors import JobError, OptionError
from batchmate.common.outputs import refuse_input
from batchmate.data import Reader
from batchmate.data.files.damage import DamageReport
from batchmate.nn.network import load_network
from batchmate.nn.score_curve import DEFAULT_SCORE_SCALE, SCORE_SCALE_KEY
from batchmate.search.parameters import SEARCH_PREFIX
from batchmate.training.baseline_match import BaselineMatch, play_baseline_match
from batchmate.training.generate.stream import StreamReader
from batchmate.training.networks.architecture import Tensors
from batchmate.training.networks.export import (
    ARCHITECTURE_KEY,
    choose_architecture,
    export,
    load_weights,
    new_network,
    trained_metadata,
)
from batchmate.training.selfplay.runner import NetworkSpec
from batchmate.training.selfplay.settings import Hardware
from batchmate.training.trainer import history
from batchmate.training.trainer.checkpoint import load_checkpoint, save_checkpoint
from batchmate.training.trainer.events import EventLog
from batchmate.training.trainer.history import LOG, LOSS_PLOT, MODEL
from batchmate.training.trainer.inputs import TrainingInputs, filters_of, open_reader
from batchmate.training.trainer.job import CHECKPOINT, training_job
from batchmate.training.trainer.learner import Learner, choose_device
from batchmate.training.trainer.sample_encoder import SampleEncoder
from batchmate.training.trainer.settings import (
    NetworkSettings,
    RunOptions,
)
from batchmate.training.trainer.worker_group import ALONE, WorkerGroup

EVENTS = "tensorboard"
SCRATCH = ".ray"
ELO_PLOT = "elo.png"
PROBE_SIZE = 256  # positions on which each export is checked
MATCH_PLIES = 300

Progress = Callable[[int, int], None]  # positions done, and in all


def train(
    inputs: TrainingInputs,
    output: Path,
    settings: NetworkSettings,
    options: RunOptions,
    progress: Progress = lambda done, total: None,
) -> dict[str, object]:
    """Train, or go on training, and return the figures of the best network."""
    inputs.check(output, settings.holdout)
    if options.baseline:
        refuse_input(output / MODEL, [options.baseline])
        load_network(options.baseline)  # Better to fail now than at the first match.
    inherited = trained_metadata(inputs.init) if inputs.init else {}
    settings = replace(
        settings,
        architecture=choose_architecture(
            settings.architecture, inherited, output, force=options.force
        ),
        score_scale=settings.score_scale
        or float(inherited.get(SCORE_SCALE_KEY, DEFAULT_SCORE_SCALE)),
    )
    metadata = {key: value for key, value in inherited.items() if key.startswith(SEARCH_PREFIX)}
    metadata |= {SEARCH_PREFIX + name: value for name, value in options.search.items()}
    metadata[ARCHITECTURE_KEY] = str(settings.architecture)
    metadata[SCORE_SCALE_KEY] = str(settings.score_scale)
    with _pytorch_set_up(options.threads):
        # Whatever is wrong with the inputs shows before the folder is tied to them.
        here = options if options.cluster is None else replace(options, device="cpu")
        run = TrainingRun(inputs, output, settings, here, metadata)
        products = (MODEL, CHECKPOINT, LOG, EVENTS, LOSS_PLOT, ELO_PLOT)
        with training_job(inputs, output, settings, products, force=options.force):
            if options.cluster is None:
                return run.complete(progress)
            return _train_on_ray(inputs, output, settings, options, metadata, progress)


def _train_on_ray(
    inputs: TrainingInputs,
    output: Path,
    settings: NetworkSettings,
    options: RunOptions,
    metadata: Mapping[str, str],
    progress: Progress,
) -> dict[str, object]:
    def show_progress() -> None:
        step = history.last_logged_step(output / LOG)
        progress(step * settings.batch_size, settings.steps * settings.batch_size)

    new_run = partial(
        TrainingRun,
        inputs.anchored(),
        output.absolute(),
        settings,
        options.for_a_worker(),
        metadata,
    )
    with connected(options.cluster):
        from batchmate.cluster.connection import WorkerResources
        from batchmate.training.trainer.ray_train import run_group

        needs = WorkerResources.on_this_cluster(options.threads, gpu=options.device != "cpu")
        work = partial(_take_part, new_run, options.threads)
        figures = run_group(work, needs, options.workers, output / SCRATCH, show_progress)
    return figures | {"model": str(output / MODEL)}


def _take_part(
    new_run: Callable[[WorkerGroup], "TrainingRun"], threads: int, group: WorkerGroup
) -> dict[str, object]:
    with _pytorch_set_up(threads):
        return new_run(group).complete(lambda done, total: None) | {"workers": group.size}


@contextmanager
def _pytorch_set_up(threads: int) -> Iterator[None]:
    torch.set_num_threads(threads)
    # Adam's averages for rows that are seldom seen decay into denormals, which are very slow.
    torch.set_flush_denormal(True)
    try:
        yield
    except RuntimeError as error:
        # On the CPU, PyTorch has no error type for it.
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise JobError(
                "out of memory; lower --batch-size, or train a smaller network"
            ) from None
        raise
    finally:
        torch.set_flush_denormal(False)


def _combined(rows: Sequence[history.Row]) -> history.Row:
    """The group's figures, from each worker's."""
    loss = sum(row["training_loss"] for row in rows) / len(rows)
    return rows[0] | {"training_loss": loss, "cpu_seconds": sum(row["cpu_seconds"] for row in rows)}


class TrainingRun:
    def __init__(
        self,
        inputs: TrainingInputs,
        folder: Path,
        settings: NetworkSettings,
        options: RunOptions,
        metadata: Mapping[str, str],
        group: WorkerGroup = ALONE,
    ) -> None:
        if settings.batch_size < 2 * group.size:
            raise OptionError(
                f"{group.size} workers need a --batch-size of {2 * group.size} or more"
            )
        self._folder, self._metadata, self._group = folder, metadata, group
        self._settings, self._options = settings, options
        torch.manual_seed(settings.seed)
        network = new_network(metadata[ARCHITECTURE_KEY])
        if inputs.init:
            load_weights(network, inputs.init)
        self._learner = Learner(network, settings, choose_device(options.device), group)
        self._exported = new_network(metadata[ARCHITECTURE_KEY])  # stays on the CPU
        self._encode = SampleEncoder(network, settings)
        self._damage = DamageReport() if options.skip_bad_chunks else None
        self._reader = self._open_reader(inputs)
        if group.leads:
            self._validation = inputs.validation_records(settings, self._damage)
        self._events = EventLog(folder / EVENTS)
        self._rows: list[history.Row] = []
        self._best: history.Row = {}
        self._best_weights: Tensors = {}
        self._keeps_last = not inputs.can_judge(settings)
        self._start_competes = bool(inputs.init) and not self._keeps_last

    def _open_reader(self, inputs: TrainingInputs) -> Reader[Tensors] | StreamReader[Tensors]:
        settings, options, group = self._settings, self._options, self._group
        if inputs.stream:
            return StreamReader(
                inputs.stream,
                filters_of(settings),
                batch_size=settings.batch_size,
                buffer_size=settings.shuffle_buffer,
                seed=settings.seed,
                transform=self._encode,
            )
        return open_reader(
            inputs.training,
            settings,
            self._damage,
            batch_size=group.share_of(settings.batch_size),
            seed=settings.seed,
            buffer_size=settings.shuffle_buffer,
            cycle=True,
            worker=group.rank,
            workers=group.size,
            threads=options.threads,
            transform=self._encode,
            visits=True,
        )

    def complete(self, progress: Progress) -> dict[str, object]:
        """Returns the figures, to the group's leader."""
        if self._group.gather((self._folder / CHECKPOINT).exists())[0]:
            self._resume()
        elif self._start_competes and self._group.leads:
            self._validate({"step": 0})
        with closing(iter(self._reader)) as samples, closing(self._events):
            while not self._is_over():
                rows = self._group.gather(self._train_a_while(samples, progress))
                places = self._group.gather(self._reader.state_dict())
                if self._group.leads:
                    self._record(_combined(rows), places)
                self._rows = self._group.gather(self._rows if self._group.leads else [])[0]
        if not self._group.leads:
            return {}
        self._export(self._best_weights, self._folder / MODEL)
        history.write_log(self._folder / LOG, self._rows)
        losses = ("training_loss", "validation_loss")
        history.plot(self._folder / LOSS_PLOT, self._rows, "loss", *losses)
        return self._figures() | self._damage_figures()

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

    def _validate(self, row: history.Row) -> None:
        """Add the network's figures to the row, and keep its weights if they are the best."""
        records, size = self._validation, self._settings.batch_size
        figures = self._learner.validate(
            self._encode(records[start : start + size]) for start in range(0, len(records), size)
        )
        row |= {"validation_loss": figures.pop("loss"), **figures}
        if not math.isfinite(row["validation_loss"]):
            raise JobError(f"training diverged by step {row['step']}; lower --learning-rate")
        self._rows.append(row)
        if self._keeps_last or history.best_row(self._rows) is row:
            self._best, self._best_weights = row, self._learner.weights()

    def _record(self, row: history.Row, places: Sequence[object]) -> None:
        """Validate, and save the run. Whatever comes before the checkpoint is safe to do twice."""
        is_first = not (self._folder / CHECKPOINT).exists()
        self._validate(row)
        if is_first or self._best is row:
            self._export(self._best_weights, self._folder / MODEL)
        if self._options.baseline and self._match_is_due():
            row |= self._play_match(self._options.baseline)
            history.plot(self._folder / ELO_PLOT, self._rows, "Elo against the baseline", "elo")
        history.write_log(self._folder / LOG, self._rows)
        for each in self._rows if is_first else [row]:
            self._events.write(each)
        state = {"reader": places[0], "other_readers": list(places[1:]), "history": self._rows}
        state |= {"best": self._best, "best_weights": self._best_weights}
        state |= self._learner.state_dict()
        save_checkpoint(self._folder / CHECKPOINT, state)

    def _match_is_due(self) -> bool:
        done = sum(row["step"] > 0 for row in self._rows)
        return done % self._options.match_every == 0 or self._is_over()

    def _play_match(self, baseline: Path) -> history.Row:
        """Every match has the same openings, so that one checkpoint compares with the next."""
        options = self._options
        with tempfile.TemporaryDirectory() as folder:
            candidate = Path(folder, MODEL)
            self._export(self._learner.weights(), candidate)
            match = BaselineMatch(
                (NetworkSpec.at(candidate), NetworkSpec.at(baseline)),
                pairs=range(options.match_games // 2),
                nodes=options.match_nodes,
                max_plies=MATCH_PLIES,
                hardware=Hardware(threads=options.threads),
            )
            elo, error, *_ = play_baseline_match(match).estimate
        return {"elo": elo} if error is None else {"elo": elo, "elo_error": error}

    def _resume(self) -> None:
        path = self._folder / CHECKPOINT
        state = load_checkpoint(path)
        try:
            self._learner.load_state_dict(state)
            self._reader.take_over([state["reader"], *state.get("other_readers", ())])
            self._rows, self._best_weights = state["history"], state["best_weights"]
            self._best = state.get("best") or history.best_row(self._rows)
        except (KeyError, RuntimeError):
            raise JobError(f"{path} is another run's; delete it to start again") from None

    def _export(self, weights: Tensors, path: Path) -> None:
        self._exported.load_state_dict(weights)
        export(self._exported, path, self._metadata, self._validation[:PROBE_SIZE])

    def _figures(self) -> dict[str, object]:
        best, positions = self._best, self._learner.step * self._settings.batch_size
        seconds, cpu_seconds, waited = (
            max(sum(row.get(name, 0) for row in self._rows), 1e-6)
            for name in ("seconds", "cpu_seconds", "loader_seconds")
        )
        names = ("validation_loss", "value_error", "policy_loss", "policy_accuracy", "elo")
        return {
            "model": str(self._folder / MODEL),
            "steps": self._learner.step,
            "best_step": best["step"],
            "stopped_early": self._learner.step < self._settings.steps,
            "positions": positions,
            "holdout": self._settings.holdout,
            "validation_positions": len(self._validation),
            **{name: best[name] for name in names if name in best},
            "positions_per_second": round(positions / seconds),
            "positions_per_cpu_second": round(positions / cpu_seconds),
            "loader_wait": waited / seconds,
        }

    def _damage_figures(self) -> dict[str, object]:
        if not (damage := self._damage):
            return {}
        return {
            "damaged_places": damage.count,
            "lost_bytes": damage.bytes,
            "damage": damage.messages,
        }
