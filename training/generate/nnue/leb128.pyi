from typing import Any

from numpy.typing import NDArray

def decode(packed: bytes, numbers: NDArray[Any]) -> None: ...
