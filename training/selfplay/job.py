"""Filling a folder with games, on any number of workers and over any number of runs."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from batchmate.arena.openings import read_openings
from batchmate.cluster.pools import connected, open_pool
from batchmate.common.errors import JobError, ModelError, OptionError
from batchmate.common.job import RECORD_NAME, folder_job, job_seed
from batchmate.common.pool import InProcess, Pool
from batchmate.model.built_in import DEFAULT, lost_network, network_for
from batchmate.nn.families.custom.function import Evaluate, identified_network
from batchmate.nn.network import Network, load_network
from batchmate.nn.settings import check_request, needs_a_gpu
from batchmate.training.selfplay.files import PRODUCTS, ShardFiles
from batchmate.training.selfplay.runner import NetworkSpec
from batchmate.training.selfplay.settings import MAX_GAMES, GameSettings, Hardware, RunLimits
from batchmate.training.selfplay.shards import (
    OUT_OF_DISK,
    OUT_OF_TIME,
    SelfPlaySetup,
    ShardTask,
    play_shard,
)
from batchmate.training.selfplay.status import STATUS, Status

FINISHED = "finished"
RECORD_BYTES = 4096  # for the status file, and its next version

Progress = Callable[[int, int | None], None]  # games in the folder, and how many are wanted
PathName = str | os.PathLike[str]


def selfplay(
    output: PathName,
    *,
    model: PathName | None = None,
    evaluate: Evaluate | None = None,
    books: Iterable[PathName] = (),
    force: bool = False,
    progress: Progress = lambda done, total: None,
    **options: Any,
) -> dict[str, Any]:
    """Do what `batchmate selfplay` does, and return the figures that it prints.

    `options` are that command's other flags, such as `games=100` and `max_plies=200`. `search` is
    a dictionary. `evaluate` is a function in place of a `model`. A failure raises `BatchmateError`.
    """
    options["seed"] = job_seed(Path(output), options.get("seed"))
    play, hardware = GameSettings.take_from(options), Hardware.take_from(options)
    limits = RunLimits.take_from(options)
    if options:
        raise TypeError(f"selfplay() has no argument {next(iter(options))!r}")
    if limits == RunLimits():
        raise OptionError("say when to stop, with --games, --hours or --disk-budget")
    paths = [Path(books)] if isinstance(books, str | os.PathLike) else list(map(Path, books))
    network: Path | Network | None = None if model is None else Path(model)
    if evaluate is not None:
        if network:
            raise OptionError("give either a model or evaluate, not both")
        if hardware.cluster or (hardware.workers or 1) > 1:
            raise OptionError(
                "a function cannot go to worker processes; give threads, or export it"
            )
        network = identified_network(evaluate)
    figures = fill_folder(
        Path(output), network, paths, play, hardware, limits, force=force, progress=progress
    )
    return figures | {"seed": play.seed}


def fill_folder(
    output: Path,
    model: Path | Network | None,
    books: Sequence[Path],
    play: GameSettings,
    hardware: Hardware,
    limits: RunLimits,
    *,
    force: bool = False,
    progress: Progress,
) -> dict[str, Any]:
    deadline = limits.deadline()
    check_request(hardware.provider, hardware.precision, hardware.batch_size, hardware.devices)
    settings, inputs = asdict(play), list(books)
    if isinstance(model, Network):
        network, settings["function"] = model, model.digest[:16]
    else:
        network = load_network(model or network_for(output, force=force), hardware.batch_size)
        inputs.insert(0, network.path)
    source = {"command": "selfplay", "model": network.path.name, "model_sha256": network.digest}
    origin = {**source, **asdict(play), "books": [book.name for book in books]}
    book = [each for path in books for each in read_openings(path, chess960=play.chess960)]
    spec = NetworkSpec.of(network, built_in=network.path == DEFAULT)
    setup = SelfPlaySetup(play, spec, book, origin)
    with (
        connected(hardware.cluster),
        folder_job(
            "selfplay",
            output,
            settings=settings,
            inputs=inputs,
            products=[*PRODUCTS, STATUS],
            replace_first_input=not (model or force) and lost_network(output) is not None,
            force=force,
        ) as job,
    ):
        if first := job.replaced_input:  # Its fingerprint has the first half of the digest.
            setup = setup._replace(first_network=first["fingerprint"].partition("-")[2])
        scheduler = ShardScheduler(output.absolute(), setup, hardware, limits, deadline, progress)
        return scheduler.complete()


@contextlib.contextmanager
def open_workers(
    hardware: Hardware, models: Sequence[NetworkSpec], *shared: Path
) -> Iterator[Pool]:
    """One worker is this very process, so that a script needs no guard against being imported."""
    if hardware.cluster is None and hardware.workers in (None, 1):
        yield InProcess()
        return
    with open_pool(
        hardware.cluster,
        hardware.workers,
        threads=hardware.threads,
        gpu=needs_a_gpu(hardware.provider, network_suits_one=any(m.suits_a_gpu for m in models)),
        shared=[*shared, *(model.path for model in models if model.path)],
    ) as pool:
        yield pool


class ShardScheduler:
    """Hands out shards, and learns from their files how they are getting on."""

    def __init__(
        self,
        folder: Path,
        setup: SelfPlaySetup,
        hardware: Hardware,
        limits: RunLimits,
        deadline: float,
        progress: Progress,
    ) -> None:
        self._folder, self._setup, self._hardware = folder, setup, hardware
        self._games, self._deadline, self._progress = limits.games, deadline, progress
        self._budget = math.inf if limits.disk_budget is None else 1e9 * limits.disk_budget
        self._status = Status(folder)
        self._full: set[int] = set()
        self._begun: dict[int, set[int]] = {}  # the games counted, by shard
        self._sizes: dict[int, int] = {}  # of those shards, in bytes
        self._unpublished: set[int] = set()
        self._allowances: dict[int, float] = {}  # of the shards that are being played
        self._stopped: str | None = None

    def complete(self) -> dict[str, Any]:
        status = self._status
        if (kept := self._folder / DEFAULT.name).is_file():
            status.disk_bytes += kept.stat().st_size
        for files in ShardFiles.all_in(self._folder):
            self._recount(files.number)
            if files.number in self._full:
                files.journal.unlink(missing_ok=True)  # A kill may have come just before this.
        self._publish_leftovers()
        status.start_clock()
        try:
            status.state = self._play_with_restarts()
        except KeyboardInterrupt:
            status.state = "interrupted"
            self._publish_leftovers()
            raise
        except Exception as error:
            status.state = "failed"
            status.note_error(error)
            raise
        finally:
            self._allowances.clear()
            self._tick()
        return status.figures()

    def _play_with_restarts(self) -> str:
        """Start again after a failed card or a killed worker, as long as that yields games."""
        while True:
            before = self._status.counts["games"]
            try:
                self._play()
            except (ModelError, JobError) as error:
                self._publish_leftovers()
                if self._status.counts["games"] == before:
                    raise
                self._status.note_error(error)
                continue
            # A shard may have run out of its own allowance while others left theirs unused.
            if self._stopped != OUT_OF_DISK or self._status.counts["games"] == before:
                return self._stopped or FINISHED

    def _play(self) -> None:
        self._stopped = None
        self._allowances.clear()
        self._tick()
        if next(self._wanted(), None) is None:
            return
        with open_workers(self._hardware, [self._setup.model], self._folder / RECORD_NAME) as pool:
            work = partial(play_shard, tick=self._tick) if type(pool) is InProcess else play_shard
            for task, report in pool.as_finished(work, self._tasks(pool), self._tick):
                del self._allowances[task.shard]
                self._recount(task.shard)
                self._status.usage.add(report.usage)
                if self._stopped != OUT_OF_TIME:
                    self._stopped = report.stopped or self._stopped

    def _wanted(self) -> Iterator[tuple[int, range]]:
        """The shards that lack some of their games."""
        size, games = self._setup.play.shard_size, self._games or MAX_GAMES
        for shard, start in enumerate(range(0, games, size)):
            numbers = range(start, min(start + size, games))
            if shard not in self._full and (
                shard in self._unpublished or not self._begun.get(shard, set()).issuperset(numbers)
            ):
                yield shard, numbers

    def _tasks(self, pool: Pool) -> Iterator[ShardTask]:
        for shard, games in self._wanted():
            if self._stopped:
                return
            to_come = math.ceil(((self._games or MAX_GAMES) - games.start) / len(games))
            sharers = min(max(pool.size - len(self._allowances), 1), to_come)
            allowance = self._allowances[shard] = self._room() / sharers
            self._unpublished.add(shard)
            yield ShardTask(
                self._setup, self._hardware, self._folder, shard, games, self._deadline, allowance
            )

    def _room(self) -> float:
        """What is left of the budget, if the shards that are being played use all that they may."""
        if self._budget == math.inf:
            return math.inf
        used = self._status.disk_bytes + RECORD_BYTES
        return self._budget - used - sum(max(each, 0) for each in self._allowances.values())

    def _recount(self, shard: int) -> None:
        files, status = ShardFiles(self._folder, shard), self._status
        summary = files.read_summary()
        counted = self._begun.setdefault(shard, set())
        status.shards += bool(summary.games and not counted)
        status.provider = summary.provider or status.provider
        for game in summary.games:
            if game.number not in counted:
                counted.add(game.number)
                status.count(game)
        if shard in self._allowances:  # Its allowance stands for what it adds meanwhile.
            return
        size = files.disk_bytes()
        status.disk_bytes += size - self._sizes.get(shard, 0)
        self._sizes[shard] = size
        if not summary.published:
            self._unpublished.add(shard)
            return
        self._unpublished.discard(shard)
        if len(counted) == self._setup.play.shard_size:
            self._full.add(shard)
            del self._begun[shard], self._sizes[shard]

    def _publish_leftovers(self) -> None:
        """Workers that were ended have left games in their journals."""
        self._allowances.clear()
        for shard in sorted(self._unpublished):
            files = ShardFiles(self._folder, shard)
            with files.locked():
                self._setup.publish(files)
            self._recount(shard)

    def _tick(self) -> None:
        for shard in self._allowances:
            self._recount(shard)
        self._status.write()
        self._progress(self._status.counts["games"], self._games)
