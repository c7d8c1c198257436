"""A run's figures, and the file in which they can be watched."""

import contextlib
import datetime
import json
import time
from collections import Counter, deque
from pathlib import Path
from typing import Any

import numpy as np

from batchmate.common.files import atomic_write
from batchmate.search.batcher import BatchUsage
from batchmate.training.selfplay.game_record import GameSummary

VERSION = 1
STATUS = "status.json"
REMEMBERED_GAMES = 1 << 20  # A table of fixed size, so that a week's run does not grow.
RATE_SECONDS = 600
OUTCOMES = {1: "white_wins", 0: "draws", -1: "black_wins", None: "unfinished_games"}
COUNTS = (
    *("games", "positions", "training_positions", "nodes"),
    *OUTCOMES.values(),
    *("duplicate_games", "resignations", "checked_resignations", "wrong_resignations"),
)


class Status:
    """Counts are of the whole folder. Rates and usage are of this run."""

    def __init__(self, folder: Path) -> None:
        self.counts: Counter[str] = Counter(dict.fromkeys(COUNTS, 0))
        self.usage = BatchUsage()
        self.state = "running"
        self.provider: str | None = None
        self.shards = self.disk_bytes = 0
        self._path, self._last_error = folder / STATUS, None
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            self._last_error = json.loads(self._path.read_bytes())["last_error"]
        self._digests = np.full(REMEMBERED_GAMES, -1, np.int64)
        self._marks: deque[tuple[float, Counter[str]]] = deque()
        self.start_clock()

    def start_clock(self) -> None:
        """The games counted so far are those of earlier runs."""
        self._start = time.monotonic(), self.counts.copy()
        self._marks = deque([self._start])

    def count(self, game: GameSummary) -> None:
        counts, place = self.counts, game.digest % REMEMBERED_GAMES
        counts["games"] += 1
        counts["positions"] += game.positions
        counts["training_positions"] += game.training_positions
        counts["nodes"] += game.nodes
        counts[OUTCOMES[game.result]] += 1
        counts["duplicate_games"] += int(self._digests[place] == game.digest)
        counts["resignations"] += game.resignation == "resigned"
        counts["checked_resignations"] += game.resignation in ("right", "wrong")
        counts["wrong_resignations"] += game.resignation == "wrong"
        self._digests[place] = game.digest

    def note_error(self, error: Exception) -> None:
        self._last_error = f"{_now()} {str(error) or type(error).__name__}"

    def figures(self) -> dict[str, Any]:
        now, (began, at_first) = time.monotonic(), self._start
        self._marks.append((now, self.counts.copy()))
        while now - self._marks[1][0] > RATE_SECONDS:
            self._marks.popleft()
        then, before = self._marks[0]
        recent, seconds = self.counts - before, max(now - then, 1e-6)
        return {
            "state": self.state,
            **self.counts,
            "shards": self.shards,
            "disk_bytes": self.disk_bytes,
            "new_games": self.counts["games"] - at_first["games"],
            "seconds": round(now - began, 3),
            "games_per_hour": round(3600 * recent["games"] / seconds, 1),
            "positions_per_second": round(recent["positions"] / seconds, 1),
            "nodes_per_second": round(recent["nodes"] / seconds),
            "evaluations": self.usage.evaluations,
            "batch_fill": self.usage.evaluations / self.usage.slots if self.usage.slots else None,
            "provider": self.provider,
            "last_error": self._last_error,
        }

    def write(self) -> None:
        """A status that cannot be written never stops play."""
        fields = {"version": VERSION, "updated": _now(), **self.figures()}
        with contextlib.suppress(OSError), atomic_write(self._path) as file:
            file.write(json.dumps(fields, indent=1).encode() + b"\n")


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
