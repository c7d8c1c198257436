"""Seeded fuzzing of everything that reads users' bytes. `make sanitize` runs it at length.

    python -m tests.data.fuzz SECONDS [FIRST_SEED]

Input must be refused with one of our errors, or read as legal moves that can be written again.
"""

import contextlib
import random
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path

import chess
import numpy as np

from batchmate.board.game import Game
from batchmate.common.errors import DataError, PositionError
from batchmate.data import RECORD, Filters, Reader, to_arrays, to_fens, to_moves
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.side import side_path
from batchmate.data.files.writing import write_chunks
from batchmate.data.formats.plain import Plain
from batchmate.data.formats.stockfish_bin import StockfishBin
from tests.data.helpers import entries_of

FENS = (
    chess.STARTING_FEN,
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "r3k2r/1P4P1/8/2pP4/8/8/1p4p1/R3K2R w KQkq c6 250 8000",
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",
    "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",
    "1rk3r1/pppppppp/8/8/8/8/PPPPPPPP/1RK3R1 w GBgb - 0 1",
)
PGN = (
    f'[FEN "{FENS[2]}"]\n[Result "1-0"]\n\n1. dxc6 {{+M3/9}} O-O {{[%eval #-2]}}\n'
    "2. bxa8=Q (2. O-O-O) -- {-0.31/2} 3. Ra2 1-0\n\n1. e4 e5 *\n"
)
FILES = ("a.binpack", "a.binpack.zst", "a.plain", "a.plain.zst", "a.bin", "a.pgn")


@cache
def sound_chunk(seed):
    rng, encoder = random.Random(seed), Encoder()
    for fen in rng.sample(FENS, 2):
        game, result = Game(fen), rng.choice((-1, 0, 1))
        for _ in range(rng.choice((1, 3, 12))):
            if moves := game.legal_moves():
                move, result = rng.choice(moves), -result
                encoder.add(game, move, rng.randint(-32768, 32767) >> rng.randrange(16), result)
                game.push(move)
    return Chunk(encoder.finish()[0])


def mutate(rng, original):
    data = bytearray(original)
    for _ in range(rng.choice((1, 1, 1, 2, 5))):
        start, other = (rng.randrange(len(data) or 1) for _ in range(2))
        size = rng.choice((1, 1, 2, 8, 64))
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[start : start + 1])
        replaced, new = rng.choice(
            [
                *[(1, flipped)] * 4,
                *[(size, data[other : other + size])] * 2,
                (size, rng.randbytes(size)),
                (size, rng.choice((b"\0", b"\xff", b"9")) * size),
                (0, data[other : other + size]),
                (size, b""),
                (len(data), b""),
            ]
        )
        data[start : start + replaced] = new
    return bytes(data)


def exact(data):
    """In an allocation of its own size. A `bytes` has a spare zero, which would hide a read."""
    return np.frombuffer(data, np.uint8).copy()


def check_entries(rng, payload):
    entries = list(Decoder(Chunk(exact(payload)), history=True))
    for fen, move, *_ in rng.sample(entries, min(len(entries), 2)):
        assert move is None or chess.Board(fen).is_legal(chess.Move.from_uci(move)), (fen, move)
    encoder = Encoder(keep_counters=True)
    encoder.add_chunk(Chunk(payload))
    again = Chunk(b"".join(encoder.finish()))
    assert list(Decoder(again)) == entries
    Plain().render(Decoder(again))
    StockfishBin().render(Decoder(again))


def fuzz_binpack(rng, folder):
    check_entries(rng, mutate(rng, sound_chunk(rng.randrange(300)).payload))


def fuzz_entries(rng, folder):
    entry_format, encoder = rng.choice((Plain, StockfishBin))(), Encoder()
    sound = entry_format.render(Decoder(sound_chunk(rng.randrange(300))))
    entry_format.parse(exact(mutate(rng, sound)), encoder)
    for payload in encoder.finish():
        check_entries(rng, payload)


def fuzz_fen(rng, folder):
    fen = mutate(rng, rng.choice(FENS).encode()).decode("latin-1")
    game = Game(fen, chess960=rng.random() < 0.5)
    board = chess.Board(Game(game.fen(), chess960=True).fen(), chess960=True)
    assert Game(game.fen(), chess960=game.chess960).key == game.key, fen
    assert game.perft(1) == board.legal_moves.count(), fen
    game.perft(2)
    with contextlib.suppress(PositionError):
        game.push(
            mutate(rng, rng.choice(game.legal_moves() or ["e2e4"]).encode()).decode("latin-1")
        )


def fuzz_file(rng, folder):
    path = folder / rng.choice(FILES)
    if path.suffix == ".pgn":
        path.write_text(PGN)
    else:
        notes = Notes(rng.choice((None, 100)))
        write_chunks(path, [Chunk(sound_chunk(rng.randrange(300)).payload, notes) for _ in "abc"])
    victim = rng.choice([one for one in (path, side_path(path)) if one.exists()])
    victim.write_bytes(mutate(rng, victim.read_bytes()))
    skip = rng.random() < 0.7
    sizes = {"batch_size": rng.randint(1, 50), "buffer_size": rng.randint(1, 99)}
    reader = Reader(path, filters=Filters(marked=False), skip_bad_chunks=skip, **sizes)
    fens = [fen for records in reader for fen in to_fens(records)]
    assert sorted(fens) == sorted(entry[0] for entry in entries_of(path, lambda damage: None))


def fuzz_records(rng, folder):
    write_chunks(folder / "b.binpack", [sound_chunk(rng.randrange(300))])
    records = next(
        iter(Reader(folder / "b.binpack", buffer_size=99, filters=Filters(marked=False)))
    )
    changed = mutate(rng, records.tobytes())
    records = np.frombuffer(changed, RECORD, len(changed) // RECORD.itemsize).copy()
    assert len(to_moves(records)) == len(to_fens(records)) == len(to_arrays(records)["pieces"])


# With how many cases each gets for a seed.
TARGETS = {fuzz_binpack: 200, fuzz_entries: 100, fuzz_fen: 200, fuzz_file: 10, fuzz_records: 2}


def fuzz(target, seed, folder):
    """Return how many of the cases were read, and how many refused."""
    rng, outcomes = random.Random(seed), Counter()
    for _ in range(TARGETS[target]):
        try:
            target(rng, folder)
        except (DataError, PositionError):
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"{target.__name__} with seed {seed}")
            raise
        else:
            outcomes["read"] += 1
    return outcomes


def main(seconds, first_seed=0):
    end, totals = time.monotonic() + int(seconds), {target: Counter() for target in TARGETS}
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(int(first_seed)):
            for target, outcomes in totals.items():
                outcomes += fuzz(target, seed, Path(folder))
            if time.monotonic() > end:
                break
    for target, outcomes in totals.items():
        print(target.__name__, dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
