"""Reads the `.nnue` file of Stockfish 15.1, or another of its shape."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from batchmate.common.errors import ModelError

HEADER = np.dtype([("version", "<u4"), ("shape_hash", "<u4"), ("description_length", "<u4")])
VERSION, SHAPE_HASH = 0x7AF32F20, 0x1C102EF2

WIDTH, BUCKETS = 1024, 8
ROWS = 32 * 11 * 64  # by the king's place, the kind of piece (both kings as one), and its square
HEAD = np.dtype(
    [
        ("hash", "<u4"),
        ("first_biases", "<i4", 16),
        ("first", "i1", (16, WIDTH)),
        ("second_biases", "<i4", 32),
        ("second", "i1", (32, 32)),
        ("last_bias", "<i4"),
        ("last", "i1", 32),
    ]
)
BODY = np.dtype(
    [
        ("hash", "<u4"),
        ("biases", "<i2", WIDTH),
        ("table", "<i2", (ROWS, WIDTH)),
        ("material", "<i4", (ROWS, BUCKETS)),
        ("heads", HEAD, BUCKETS),
    ]
)


@lru_cache(maxsize=1)  # A worker needs it again for each shard.
def read_weights(path: Path) -> Any:
    """Return one record of `BODY`."""
    header = np.fromfile(path, HEADER, 1).tolist()
    version, shape_hash, description_length = header[0] if header else (0, 0, 0)
    if (version, shape_hash) != (VERSION, SHAPE_HASH):
        raise ModelError(f"{path} is not a network of the shape that Stockfish 15.1 uses")
    start = HEADER.itemsize + description_length
    if path.stat().st_size != start + BODY.itemsize:
        raise ModelError(f"{path} is damaged: its size does not match its header")
    return np.fromfile(path, BODY, 1, offset=start)[0]
