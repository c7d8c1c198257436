"""Reads the `.nnue` files of Stockfish 15.1 to 17.1, which differ in width and in compression."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import ModelError
from batchmate.nn.encoding.alignment import aligned
from batchmate.training.generate.nnue.leb128 import decode

VERSION = 0x7AF32F20
ROWS = 32 * 11 * 64  # by the king's place, the kind of piece (both kings as one), and its square
BUCKETS = 8
COMPRESSED = b"COMPRESSED_LEB128"
# By width: how many of the network's units make a pawn, on the scale that Stockfish 15.1 prints.
UNITS_PER_PAWN = {128: 340, 1024: 310, 1536: 300, 2560: 325, 3072: 340}


class Weights(NamedTuple):
    biases: NDArray[np.int16]  # (width,)
    table: NDArray[np.int16]  # (ROWS, width)
    material: NDArray[np.int32]  # (ROWS, BUCKETS)
    heads: NDArray[Any]  # BUCKETS records of `head_type`
    units_per_pawn: int


def head_type(width: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("hash", "<u4"),
            ("first_biases", "<i4", 16),
            ("first", "i1", (16, width)),
            ("second_biases", "<i4", 32),
            ("second", "i1", (32, 32)),
            ("last_bias", "<i4"),
            ("last", "i1", 32),
        ]
    )


def shape_hashes(width: int) -> tuple[int, int]:
    """The numbers by which a file names the shape of its table, and of its heads."""
    head = 0xEC42E90D ^ 2 * width
    for units in (16, 32, 1):
        head = (0xCC03DAE4 + units ^ head >> 1 ^ head << 31) & 0xFFFFFFFF
        if units > 1:
            head = 0x538D24C7 + head & 0xFFFFFFFF
    return 0x7F234CB8 ^ 2 * width, head


def read_weights(path: Path) -> Weights:
    widths = {int(np.bitwise_xor(*shape_hashes(width))): width for width in UNITS_PER_PAWN}
    with path.open("rb") as file:
        version, shape, description_length = (read_number(file) for _ in range(3))
        if version != VERSION or shape not in widths:
            raise ModelError(f"{path} is not a network of a shape that Stockfish 15.1 to 17.1 use")
        width = widths[shape]
        file.seek(description_length + 4, io.SEEK_CUR)
        try:
            biases = read_array(file, (width,), np.int16)
            table = read_array(file, (ROWS, width), np.int16)
            material = read_array(file, (ROWS, BUCKETS), np.int32)
            heads = np.frombuffer(file.read(), head_type(width)).reshape(BUCKETS)
        except ValueError:
            raise ModelError(f"{path} is damaged: its size does not match its header") from None
    return Weights(biases, table, material, heads, UNITS_PER_PAWN[width])


def read_number(file: io.BufferedReader) -> int:
    return int.from_bytes(file.read(4), "little")


def read_array(file: io.BufferedReader, shape: tuple[int, ...], kind: type) -> NDArray[Any]:
    """Raises ValueError unless the file holds just as many numbers."""
    array = aligned(np.broadcast_to(kind(0), shape))
    start = file.tell()
    if file.read(len(COMPRESSED)) == COMPRESSED:
        decode(file.read(read_number(file)), array.reshape(-1))
    else:
        file.seek(start)
        if file.readinto(array.data) != array.nbytes:
            raise ValueError("too few numbers")
    return array
