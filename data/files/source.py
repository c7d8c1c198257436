"""A file that is being cut into chunks: where the cutting is, and what to do about damage."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from batchmate.data.binpack.chunks import SKIP_SCORE, Chunk, DamageError, Notes, OnDamage
from batchmate.data.files.streams import FileStream


class ChunkSource:
    def __init__(
        self, path: Path, on_damage: OnDamage | None, wanted: Callable[[int], bool]
    ) -> None:
        self.path, self.on_damage, self.wanted = path, on_damage, wanted
        self.stream = FileStream(path)
        self.index = 0  # of the next chunk
        self.missing_score = SKIP_SCORE  # for a PGN move that has none
        self.tally: Counter[str] = Counter()  # of a PGN's games, and what they lacked
        self._fault_reported = False

    def chunk(self, payload: bytes, offset: int, notes: Notes | None = None) -> Chunk:
        self.index += 1
        return Chunk(payload, notes or Notes(), self.path, self.index - 1, offset)

    def damage(self, reason: str, ahead: int = 0) -> DamageError:
        return DamageError(self.path, self.index, self.stream.offset + ahead, reason)

    def cut_short(self, reason: str) -> DamageError:
        """For a stream that has ended too soon, which may be the compression's fault."""
        return self.damage(self.stream.fault or reason)

    def skip(self, error: DamageError, lost_bytes: int) -> None:
        """Report a loss, or raise `error` if damage is not to be skipped."""
        if not self.on_damage:
            raise error
        error.lost_bytes = lost_bytes
        if error.reason == self.stream.fault:
            error.lost_bytes += self.path.stat().st_size - self.stream.disk_bytes_used
            self._fault_reported = True
        self.on_damage(error)

    def check_end(self) -> None:
        if self.stream.fault and not self._fault_reported:
            self.skip(self.damage(self.stream.fault), 0)
