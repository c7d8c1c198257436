"""A shard, the unit of self-play. Any process that sees its folder can go on with it."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from batchmate.arena.openings import Opening
from batchmate.training.selfplay.batcher import Queue, Script, Usage
from batchmate.training.selfplay.files import HEADER_BYTES, ShardFiles, Summary, journal_line
from batchmate.training.selfplay.game_record import Brief, Sheet, write_sheet
from batchmate.training.selfplay.games import SelfPlayer
from batchmate.training.selfplay.runner import Hall, Model
from batchmate.training.selfplay.settings import Hardware, Play

OUT_OF_TIME, OUT_OF_DISK = "out of time", "out of disk"
SYNC_SECONDS = 1.0


class Recipe(NamedTuple):
    play: Play
    model: Model
    book: Sequence[Opening]
    origin: Mapping[str, object]  # for the side files
    first_network: str | None = None  # its digest, if the folder began with another

    def publish(self, files: ShardFiles) -> None:
        files.publish(self.origin, self.play.shard_size, self.first_network or self.model.digest)


class Task(NamedTuple):
    recipe: Recipe
    hardware: Hardware
    folder: Path
    shard: int
    games: range  # their numbers
    deadline: float = math.inf
    allowance: float = math.inf  # bytes that it may add to the folder


class Report(NamedTuple):
    usage: Usage
    stopped: str | None = None  # why it left games unplayed


def play_shard(task: Task, tick: Callable[[], None] = lambda: None) -> Report:
    """Play those of the task's games that the shard lacks. `tick` is called once a second."""
    files, report = ShardFiles(task.folder, task.shard), Report(Usage())
    with files.locked():
        summary = files.read_summary()
        if summary.published and len(summary.briefs) == task.recipe.play.shard_size:
            briefs = list(summary.briefs)  # Its journal is gone.
        else:
            briefs = [sheet.brief for sheet, _ in files.read_journal()]
        if missing := sorted(set(task.games) - {brief.number for brief in briefs}):
            hall = Hall([task.recipe.model], task.hardware)
            report = Report(hall.usage, _play(task, hall, missing, briefs, tick))
        task.recipe.publish(files)
    return report


def _play(
    task: Task, hall: Hall, missing: Sequence[int], briefs: list[Brief], tick: Callable[[], None]
) -> str | None:
    (evaluator,) = hall.evaluators
    network, files = evaluator.network, ShardFiles(task.folder, task.shard)
    player, curve = SelfPlayer(task.recipe.play, task.recipe.book, network), network.score_curve
    name = f"Batchmate {task.recipe.origin['model']}"

    def script(number: int, queues: Sequence[Queue]) -> Script[Sheet]:
        played = yield from player(number, queues)
        return write_sheet(played, name, curve)

    room, synced, next_sync = task.allowance - HEADER_BYTES, -1, 0.0
    with files.journal.open("ab") as journal, closing(hall.play(missing, script)) as sheets:
        for sheet in sheets:
            if sheet:
                line = journal_line(sheet, network.digest)
                if (room := room - 2 * len(line)) < 0:  # It is stored twice while it is published.
                    return OUT_OF_DISK
                journal.write(line)
                journal.flush()
                briefs.append(sheet.brief)
            if time.monotonic() >= next_sync:
                if len(briefs) != synced:
                    os.fsync(journal.fileno())
                    files.write_summary(Summary(briefs, provider=evaluator.provider))
                synced, next_sync = len(briefs), time.monotonic() + SYNC_SECONDS
                tick()
            if time.time() >= task.deadline:
                return OUT_OF_TIME
    return None
