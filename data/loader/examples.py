"""A reader's batch as a user's own model takes it, with what that model should learn."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data.loader.records import known_results
from batchmate.data.loader.samples import fill, policy_targets
from batchmate.data.scores import values_of
from batchmate.nn.families.custom.encoding import FunctionBatch
from batchmate.nn.families.custom.family import CURVE
from batchmate.nn.families.custom.positions import Positions


class Examples(Positions):
    """`policy` lies beside `moves`: their shares of the visits, or else 1 for the entry's move."""

    def __init__(self, records: NDArray[np.void], visits: NDArray[np.uint16] | None = None) -> None:
        self._records = records = np.ascontiguousarray(records)
        batch = FunctionBatch(max(len(records), 1))
        fill(batch, records)
        super().__init__(batch)
        visits = np.zeros((len(records), 0), np.uint16) if visits is None else visits
        self.policy = policy_targets(records, np.ascontiguousarray(visits), self.moves.shape[1])
        self.results: NDArray[np.float32] = records["result"].astype(np.float32)
        self.result_known = known_results(records)

    @cached_property
    def values(self) -> NDArray[np.float32]:
        """The scores from -1 to 1, by the curve that turns the model's values back into scores."""
        if not self._records["unit"].all():
            raise DataError("the unit of the scores is unknown; give it as DataSet(..., unit=208)")
        return values_of(self._records["score"], self._records["unit"], CURVE)
