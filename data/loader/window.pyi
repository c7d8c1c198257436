from collections.abc import Sequence

from batchmate.data.binpack.chunks import Chunk
from batchmate.data.binpack.marks import Mask
from batchmate.data.loader.buffer import Buffer
from batchmate.data.loader.filters import Filters
from batchmate.data.loader.mixer import DrawnChunk

def game_starts(chunk: Chunk) -> Mask: ...
def passing_entries(chunk: Chunk, filters: Filters, seed: int) -> Mask: ...

class Window:
    def __init__(
        self,
        lanes: Sequence[tuple[DrawnChunk, int]],
        filters: Filters,
        *,
        holdout: float,
        held_out: bool,
        holdout_version: int,
        shuffle: bool,
        seed: int,
        visits: bool = False,
    ) -> None: ...
    def fill(self, buffer: Buffer) -> None: ...
    def stop(self) -> None: ...
    @property
    def finished(self) -> bool: ...
    @property
    def eligible(self) -> int: ...
