from typing import Any

import numpy as np
from numpy.typing import NDArray

RECORD: np.dtype[np.void]

def to_fens(records: NDArray[np.void]) -> list[str]: ...
def to_moves(records: NDArray[np.void]) -> list[str | None]: ...
def to_arrays(records: NDArray[np.void]) -> dict[str, NDArray[Any]]: ...
