"""A shard's files: the journal that each game joins as it ends, and those that are made from it."""

import base64
import contextlib
import itertools
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.marks import MARKS_CUT_OFF, UNKNOWN_RESULTS, with_marks
from batchmate.data.files.side import side_path
from batchmate.data.files.visits import visit_notes
from batchmate.data.files.writing import write_chunks
from batchmate.data.formats.pgn_scores import CENTIPAWNS
from batchmate.training.selfplay.game_record import GameRecord, GameSummary
from batchmate.training.selfplay.games import MOVE_LIMIT

VERSION = 1
PRODUCTS = ("shard-*.binpack", "shard-*.binpack.side", "shard-*.pgn", "shard-*.json", ".shard-*")
NAME = re.compile(r"\.?shard-(\d+)\.(?:json|games)")
# Visit counts make a chunk twenty times its size in a reader's memory, so chunks are kept small.
GAMES_PER_CHUNK = 128
HEADER_BYTES = 8192  # more than a shard's files take beyond their games
TWIN_SECONDS = 60  # how long a worker that was given up on may go on writing


class ShardSummary(NamedTuple):
    games: Sequence[GameSummary] = ()
    published: bool = False  # whether the binpack and the PGN hold just those games
    provider: str | None = None


class JournalEntry(NamedTuple):
    record: GameRecord
    network: str | None  # its digest; a line without one is of the folder's first network


class ShardFiles:
    """The journal stays until the shard is full, so that a later run can add to it."""

    def __init__(self, folder: Path, number: int) -> None:
        self.number, name = number, f"shard-{number:06}"
        self.journal, self._lock = folder / f".{name}.games", folder / f".{name}.lock"
        self._binpack, self._pgn = folder / f"{name}.binpack", folder / f"{name}.pgn"
        self._summary = folder / f"{name}.json"

    @classmethod
    def all_in(cls, folder: Path) -> Iterator["ShardFiles"]:
        numbers = {
            int(found[1]) for path in folder.iterdir() if (found := NAME.fullmatch(path.name))
        }
        return (cls(folder, number) for number in sorted(numbers))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            with filelock.FileLock(self._lock, timeout=TWIN_SECONDS):
                yield
        except filelock.Timeout:
            raise JobError(f"another run is writing {self._binpack}") from None

    def disk_bytes(self) -> int:
        """With room to publish the journal, which is larger than all that is made from it."""
        made = (self._binpack, side_path(self._binpack), self._pgn, self._summary)
        journal = _size(self.journal)
        return journal + max(sum(map(_size, made)), journal and journal + HEADER_BYTES)

    def read_summary(self) -> ShardSummary:
        try:
            fields = _of_this_version(json.loads(self._summary.read_bytes()), self._summary)
            games = [GameSummary(*game) for game in fields["games"]]
            return ShardSummary(games, fields["published"], fields["provider"])
        except FileNotFoundError:
            return ShardSummary()
        except (ValueError, KeyError, TypeError):
            raise JobError(f"{self._summary} is damaged; delete it to go on") from None

    def write_summary(self, summary: ShardSummary) -> None:
        fields = {"version": VERSION, "published": summary.published, "provider": summary.provider}
        with atomic_write(self._summary) as file:
            file.write(json.dumps(fields | {"games": sorted(summary.games)}).encode())

    def read_journal(self) -> list[JournalEntry]:
        """In the order of their numbers. A line that a kill or a full disk tore is passed over."""
        entries = {}
        with contextlib.suppress(FileNotFoundError), self.journal.open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError, KeyError, TypeError, zlib.error):
                    fields = _of_this_version(json.loads(line), self.journal)
                    summary = GameSummary(*fields["game"])
                    if f", {MOVE_LIMIT} }}" in fields["pgn"]:  # Version 0.1 called it a draw.
                        summary = summary._replace(result=None)
                    chains = base64.b64decode(fields["chains"])
                    visits = zlib.decompress(base64.b64decode(fields["visits"]))
                    record = GameRecord(summary, chains, visits, fields["pgn"])
                    entries[summary.number] = JournalEntry(record, fields.get("network"))
        return [entries[number] for number in sorted(entries)]

    def publish(self, origin: Mapping[str, object], shard_size: int, first_network: str) -> None:
        """Bring the binpack and the PGN up to the journal. The caller holds the lock."""
        entries, before = self.read_journal(), self.read_summary()
        records = [entry.record for entry in entries]
        if records and not (before.published and len(before.games) >= len(records)):
            summary = ShardSummary([record.summary for record in records], False, before.provider)
            self.write_summary(summary)
            # A shorter binpack must never be seen beside the new side file.
            self._pgn.unlink(missing_ok=True)
            self._binpack.unlink(missing_ok=True)
            origin = {**origin, "shard": self.number, MARKS_CUT_OFF: True}
            write_chunks(self._binpack, _chunks(entries, origin, first_network))
            with atomic_write(self._pgn) as file:
                file.writelines(record.pgn.encode(errors="replace") for record in records)
            self.write_summary(summary._replace(published=True))
        if not records or len(records) == shard_size:
            self.journal.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # Windows keeps an open file; filelock removes it.
                self._lock.unlink()


def journal_line(record: GameRecord, network: str) -> bytes:
    """It starts with its line break, and so stands apart from a torn line before it."""
    fields = {
        "version": VERSION,
        "game": record.summary,
        "chains": base64.b64encode(record.chains).decode(),
        "visits": base64.b64encode(zlib.compress(record.visits, 1)).decode(),
        "pgn": record.pgn,
        "network": network,
    }
    return b"\n" + json.dumps(fields).encode()


def _chunks(
    entries: Sequence[JournalEntry], origin: Mapping[str, object], first_network: str
) -> Iterator[Chunk]:
    """A chunk holds the games of one network, and names it."""
    for network, group in itertools.groupby(entries, lambda entry: entry.network or first_network):
        records = [entry.record for entry in group]
        for start in range(0, len(records), GAMES_PER_CHUNK):
            some = records[start : start + GAMES_PER_CHUNK]
            if payload := b"".join(record.chains for record in some):
                visits = visit_notes(b"".join(record.visits for record in some))
                notes = Notes(CENTIPAWNS, {**origin, "model_sha256": network}, visits)
                cut_off = [record.summary.result is None for record in some]
                unknown = np.repeat(cut_off, [record.summary.positions for record in some])
                yield Chunk(payload, with_marks(notes, UNKNOWN_RESULTS, unknown))


def _of_this_version(fields: Any, path: Path) -> Any:
    if fields["version"] > VERSION:
        raise JobError(f"{path} was written by a later Batchmate; upgrade to go on with it")
    return fields


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
