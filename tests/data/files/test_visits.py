"""Root visit counts, from the side file to the reader's batches."""

import random
from dataclasses import replace

import chess
import pytest

from batchmate.board.game import Game
from batchmate.common.errors import DataError
from batchmate.data import DataSet, Filters, Reader, to_fens
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.visits import KEY, pack_counts, visit_notes
from batchmate.data.files.writing import write_chunks
from batchmate.data.tools import statistics
from batchmate.data.tools.copying import convert, shuffle
from batchmate.data.tools.data_pass import DataPass
from tests.conftest import FIXTURES
from tests.data.helpers import random_chunk


def counts_of(game):
    """They follow from the position, and a third of positions have none."""
    key = game.key
    return [(key >> 8) % 999 + n for n in range(len(game.legal_moves()))] if key % 3 else []


def visited_chunk(seed):
    generator, encoder, packed = random.Random(seed), Encoder(), []
    for _ in range(20):
        game = Game()
        while game.ply < 90 and (moves := game.legal_moves()):
            encoder.add(game, move := generator.choice(moves), 0, 0)
            packed.append(pack_counts(counts_of(game)))
            game.push(move)
    (payload,) = encoder.finish()
    return Chunk(payload, Notes(100, None, visit_notes(b"".join(packed))))


@pytest.fixture(scope="module")
def visited(tmp_path_factory):
    path = tmp_path_factory.mktemp("visits") / "a.binpack"
    write_chunks(path, map(visited_chunk, range(3)))
    return path


def check(reader, batches=99):
    """Returns how many records had counts."""
    found = 0
    for _, (records, visits) in zip(range(batches), reader, strict=False):
        for fen, record, row in zip(to_fens(records), records, visits.tolist(), strict=True):
            expected = [] if record["dataset"] else counts_of(Game(fen))
            assert row == expected + [0] * (len(row) - len(expected))
            found += bool(expected)
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": False},
        {"buffer_size": 300, "filters": Filters(captures=True, random=0.2), "holdout": 0.1},
        {"worker": 1, "workers": 2},
    ],
)
def test_counts_stay_with_their_records(visited, options):
    assert check(Reader(visited, batch_size=700, visits=True, **options)) > 1000


def test_mixing_cycling_and_resuming(visited, tmp_path):
    write_chunks(tmp_path / "b.binpack", [random_chunk(0)])
    sets = [DataSet(visited, weight=3), DataSet(tmp_path / "b.binpack", weight=1)]
    first, second = (
        Reader(sets, batch_size=2000, buffer_size=5000, cycle=True, visits=True) for _ in range(2)
    )
    assert check(first, 4) > 3000
    second.load_state_dict(first.state_dict())
    assert check(second, 2) > 1500


@pytest.mark.parametrize("name", ["b.binpack.zst", "b.plain", "b.bin"])
def test_copies_keep_them(visited, tmp_path, name):
    convert(DataPass([DataSet(visited)]), tmp_path / name)
    shuffle(DataPass([DataSet(tmp_path / name)]), tmp_path / "c.binpack", 1)
    assert check(Reader(tmp_path / "c.binpack", visits=True)) > 3000


def test_large_counts_keep_their_proportions():
    assert pack_counts([1_000_000, 500_000, 0]) == pack_counts([65535, 32767, 0])


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (visit_notes(pack_counts([1, 2])), "other data"),
        (visit_notes(pack_counts([]) * 100_000), "other data"),
        (visit_notes(bytes(10_000_000)), "damaged"),
        (visit_notes(b"\1"), "damaged"),
        ({KEY: {"version": 1, "zlib": "AAAA"}}, "damaged"),
        ({KEY: [1, 2]}, "damaged"),
        ({KEY: {"version": 2}}, "newer Batchmate"),
    ],
)
def test_bad_counts_are_refused(tmp_path, extra, cause):
    path = tmp_path / "a.binpack"
    write_chunks(path, [replace(random_chunk(0), notes=Notes(extra=extra))])
    with pytest.raises(DataError, match=f"a.binpack: .*chunk 1.*{cause}"):
        list(Reader(path, visits=True))
    with pytest.raises(DataError, match=cause):
        statistics.validate(DataPass([DataSet(path)]))


def test_the_first_version_opens():
    path = FIXTURES / "visits-v1.binpack"
    ((records, visits),) = Reader(path, shuffle=False, visits=True)
    moves = sorted(move.uci() for move in chess.Board(to_fens(records)[0]).legal_moves)
    named = {move: count for move, count in zip(moves, visits[0].tolist(), strict=True) if count}
    assert named == {"d2d4": 300, "e2e4": 700, "g1f3": 1}
    assert not visits[1].any()
