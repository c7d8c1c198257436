from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.data.binpack.chunks import Chunk
from batchmate.nn.session import Session

ROW: np.dtype[Any]

class Slice:
    scores: NDArray[np.int16]
    rows: NDArray[Any]
    start: int
    ends_chunk: bool
    unusable: int
    def evaluate(self, session: Session) -> None: ...
    def cancel(self) -> None: ...
    def entry(self, index: int) -> tuple[str, str]: ...

class Slicer:
    finished: bool
    position: int
    def __init__(self, chunk: Chunk, *, share: float, seed: int, skip_filler: bool) -> None: ...
    @property
    def bytes_read(self) -> int: ...
    def cut(self, size: int) -> Slice: ...
