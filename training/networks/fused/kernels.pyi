from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

BLOCK_WIDTH: int
TILE_SIZE: int
SEGMENT_SIZE: int
WIDEST_HIDDEN: int
BEST_LEVEL: int

def unpad(lists: Array, present: Array, rows: Array, starts: Array) -> None: ...
def invert(rows: Array, starts: Array, row_starts: Array, positions: Array) -> None: ...

class Kernels:
    name: str
    def __init__(self, level: int = ...) -> None: ...
    def look_up(self, table: Array, rows: Array, starts: Array, sums: Array) -> None: ...
    def heads(
        self,
        sums: Array,
        from_trunk: Array,
        weights: Sequence[Array],
        outs_transposed: Array,
        sample: Mapping[str, Array],
        draw_weight: float,
        policy_weight: float,
        start: int,
        stop: int,
        grads: Sequence[Array],
        by_unit: Array,
        by_position: Array,
    ) -> float: ...
    def backward(
        self,
        sums: Array,
        weights: Array,
        by_unit: Array,
        by_position: Array,
        weight_grad: Array,
        columns: Array,
    ) -> None: ...
    def gather(
        self, columns: Array, starts: Array, positions: Array, add: bool, grad: Array
    ) -> None: ...
    def update(
        self,
        own: Array,
        shared: Array,
        factors: Array,
        own_adam: Mapping[str, float],
        shared_adam: Mapping[str, float],
        grad: Array,
        seen: Array,
        scratch: Array,
    ) -> None: ...
    def fold(self, own: Array, shared: Array, factors: Array, out: Array) -> None: ...
    def fold_to_bytes(
        self, own: Array, shared: Array, factors: Array, half_lines: Array
    ) -> None: ...
