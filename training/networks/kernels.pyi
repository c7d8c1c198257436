from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def fold(own: _Array, shared: _Array, factors: _Array, table: _Array) -> None: ...
def fold_to_steps(
    own: _Array, shared: _Array, factors: _Array, scratch: _Array, table: _Array
) -> None: ...
def fold_backward(table_grad: _Array, factors: _Array, shared_grad: _Array) -> None: ...
def trunk(table: _Array, pieces: _Array, present: _Array, sums: _Array, out: _Array) -> None: ...
def trunk_backward(
    out_grad: _Array,
    sums: _Array,
    pieces: _Array,
    present: _Array,
    scratch: _Array,
    table_grad: _Array,
) -> None: ...
def move_logits(
    query: _Array,
    table: _Array,
    biases: _Array,
    moves: _Array,
    tactics: _Array,
    counts: _Array,
    logits: _Array,
) -> None: ...
def move_logits_backward(
    logit_grad: _Array,
    query: _Array,
    table: _Array,
    moves: _Array,
    tactics: _Array,
    counts: _Array,
    query_grad: _Array,
    table_grad: _Array,
    bias_grad: _Array,
) -> None: ...
