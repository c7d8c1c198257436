import numpy as np
from numpy.typing import NDArray

from batchmate.data.binpack.chunks import Chunk

class EntryCounts:
    entries: int
    chains: int
    captures: int
    checks: int
    scores: NDArray[np.int64]
    results: NDArray[np.int64]
    piece_counts: NDArray[np.int64]
    def add(self, chunk: Chunk) -> None: ...
