import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.board.game import Game
from batchmate.data.binpack.chunks import Chunk
from batchmate.nn.session import Session

ROW: np.dtype[Any]

class Slice:
    scores: NDArray[np.int16]
    rows: NDArray[Any]
    start: int
    ends_chunk: bool
    unusable: int
    cancelled: threading.Event
    def evaluate(self, session: Session) -> None: ...
    def games(self) -> Iterator[Game]: ...
    def set_searched(self, number: int, game: Game, move: str, q: float, mate: int) -> None: ...
    def entry(self, index: int) -> tuple[str, str]: ...

class Slicer:
    finished: bool
    position: int
    def __init__(self, chunk: Chunk, *, share: float, seed: int, skip_filler: bool) -> None: ...
    @property
    def bytes_read(self) -> int: ...
    def cut(self, size: int) -> Slice: ...
