from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.nn.encoding.planes import PlaneBatch

PLANE_COUNT: int
MOVE_COUNT: int

class CustomBatch(PlaneBatch):
    def __init__(
        self,
        capacity: int,
        *,
        planes: str | None = None,
        policy: str | None = None,
        wdl: str | None = None,
        value: str | None = None,
    ) -> None: ...

class FunctionBatch(CustomBatch):
    def __init__(self, capacity: int) -> None: ...
    def planes(self) -> NDArray[np.uint8]: ...
    def moves(self) -> NDArray[np.int64]: ...
    def snapshot(self) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def answer(self, values: NDArray[np.float32], logits: NDArray[np.float32] | None) -> None: ...

def fens_of(positions: NDArray[Any], variants: NDArray[Any]) -> list[tuple[str, bool]]: ...
