import numpy as np
from numpy.typing import NDArray

from batchmate.data.binpack.chunks import Chunk

def with_scores(
    chunk: Chunk, scores: NDArray[np.int16], moves: NDArray[np.uint16] | None = None
) -> bytes: ...
def with_skip_markers(chunk: Chunk, skipped: NDArray[np.bool_]) -> bytes: ...
