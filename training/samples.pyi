from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.nn.batch import Batch

def fill(batch: Batch, records: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
def policy_labels(batch: Batch) -> NDArray[np.int64]: ...
def read_results(batch: Batch) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
