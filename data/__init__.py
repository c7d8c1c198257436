"""Training data: the binpack codec, mixing, shuffling and scoring. `__all__` is public."""

from batchmate.data.files.sets import DataSet
from batchmate.data.loader.examples import Examples
from batchmate.data.loader.filters import Filters
from batchmate.data.loader.reader import Reader
from batchmate.data.loader.records import RECORD, to_arrays, to_fens, to_moves

__all__ = ["RECORD", "DataSet", "Examples", "Filters", "Reader", "to_arrays", "to_fens", "to_moves"]
