"""The account of what skipping damage has cost."""

from pathlib import Path

from batchmate.data.binpack.chunks import DamageError

LISTED = 100


class DamageReport:
    """`count` damaged places held `bytes` in all. `messages` describes the first hundred."""

    def __init__(self) -> None:
        self.count = self.bytes = 0
        self.messages: list[str] = []
        self._furthest: dict[Path | None, tuple[int, int]] = {}

    def add(self, damage: DamageError) -> None:
        """Damage that comes again, as a set is read again, counts once."""
        place = (damage.index, damage.offset)
        if place <= self._furthest.get(damage.path, (-1, -1)):
            return
        self._furthest[damage.path] = place
        self.count += 1
        self.bytes += damage.lost_bytes
        if len(self.messages) < LISTED:
            self.messages.append(str(damage))
