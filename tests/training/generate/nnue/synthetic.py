"""Seeded `.nnue` files of any width, and positions to evaluate with them."""

import hashlib
import struct

import numpy as np

from batchmate.board.game import Game
from batchmate.training.generate.nnue.file import ROWS, VERSION, head_type, shape_hashes

PERIOD = 10_007  # A prime, so that no two rows that lie near each other are alike.


def numbers(name, count, spread):
    """From -spread to spread, but for one in 64 that is eight times as large."""
    drawn = np.frombuffer(hashlib.shake_128(name.encode()).digest(4 * count), "<u4").astype(int)
    return ((drawn >> 6) % (2 * spread + 1) - spread) * np.where(drawn % 64, 1, 8)


def leb128(number):
    low, rest = number & 127, number >> 7
    return bytes([low]) if -64 <= number < 64 else bytes([low | 128]) + leb128(rest)


def compressed(name, count, spread):
    codes = [leb128(number) for number in numbers(name, PERIOD, spread).tolist()]
    packed = b"".join(codes) * (count // PERIOD) + b"".join(codes[: count % PERIOD])
    return b"COMPRESSED_LEB128" + struct.pack("<I", len(packed)) + packed


def write_network(path, width):
    table_hash, head_hash = shape_hashes(width)
    heads = np.zeros(8, head_type(width))
    heads["hash"] = head_hash
    spreads = {"first_biases": 2000, "first": 15 if width < 1024 else 5, "second_biases": 2000}
    for name, spread in (spreads | {"second": 15, "last_bias": 500, "last": 15}).items():
        heads[name] = numbers(name, heads[name].size, spread).reshape(heads[name].shape)
    with path.open("wb") as file:
        file.write(struct.pack("<III4sI", VERSION, table_hash ^ head_hash, 4, b"test", table_hash))
        file.write(compressed("biases", width, 60))
        file.write(compressed("table", ROWS * width, 20))
        file.write(compressed("material", ROWS * 8, 3000))
        file.write(heads.tobytes())
    return path


def random_positions(games, step):
    """From full boards to bare ones, none in check."""
    for number in range(games):
        game = Game()
        for draw in numbers(f"game {number}", 240, 1000).tolist():
            if game.ending():
                break
            if game.ply % step == 0 and not game.in_check:
                yield game.copy()
            moves = sorted(game.legal_moves())
            game.push(moves[draw % len(moves)])
