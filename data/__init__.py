"""Training data: the binpack codec, mixing, shuffling and scoring. `__all__` is public."""

from batchmate.data.filters import Filters
from batchmate.data.reader import Reader
from batchmate.data.records import RECORD, to_arrays, to_fens, to_moves
from batchmate.data.sets import DataSet

__all__ = ["RECORD", "DataSet", "Filters", "Reader", "to_arrays", "to_fens", "to_moves"]
