"""What the side file says of single entries, in whatever form the data is kept."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import batchmate
from batchmate.board.game import Game
from batchmate.data import Filters, Reader, to_arrays
from batchmate.data.binpack.chunks import Notes
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.binpack.marks import GAME_STARTS, UNKNOWN_RESULTS, read_marks, with_marks
from batchmate.data.files.reading import read_chunks
from batchmate.data.files.writing import write_chunks
from tests.commands import RefusedError, run_here
from tests.conftest import FIXTURES
from tests.data.helpers import random_chunk

# The scores tell the games apart.
GAMES = {
    "1-0": "1. e4 {+0.10/1} d5 {+0.10/1} 2. exd5 {+0.10/1}",
    "*": "1. d4 {+0.20/1} e5 {+0.20/1} 2. dxe5 {+0.20/1} Bb4+ {+0.20/1}",
    "1/2-1/2": "1. c4 {+0.30/1} c5 {+0.30/1}",
}


def write_pgn(path, results=tuple(GAMES)):
    path.write_text("".join(f'[Result "{each}"]\n\n{GAMES[each]} {each}\n\n' for each in results))
    return path


def known_by_score(path):
    (arrays,) = Reader(path, transform=to_arrays)
    return set(zip(arrays["score"].tolist(), arrays["result_known"].tolist(), strict=True))


@pytest.mark.parametrize("flags", [(), ("--skip-captures",)])
@pytest.mark.parametrize("name", ["a.binpack", "a.plain", "a.bin.zst"])
def test_conversion_keeps_which_results_are_unknown(tmp_path, name, flags):
    expected = {(10, True), (20, False), (30, True)}
    assert known_by_score(write_pgn(tmp_path / "a.pgn")) == expected
    run_here("data", "convert", tmp_path / "a.pgn", tmp_path / name, *flags)
    run_here("data", "convert", tmp_path / name, tmp_path / "b.binpack")
    assert known_by_score(tmp_path / name) == known_by_score(tmp_path / "b.binpack") == expected


def test_marks_follow_their_entries_into_chunks_of_another_size():
    chunk, encoder = random_chunk(0, games=2000, plies=1), Encoder()
    unknown = np.arange(2000) % 7 < 2
    marked = type(chunk)(chunk.payload, with_marks(Notes(), UNKNOWN_RESULTS, unknown))
    for _ in range(20):
        encoder.add_chunk(marked)
    chunks = encoder.finish_chunks(Notes())
    assert len(chunks) == 2
    assert np.array_equal(
        np.concatenate([read_marks(each, UNKNOWN_RESULTS) for each in chunks]), np.tile(unknown, 20)
    )


def test_marked_games_are_not_parted_between_chunks_or_by_the_held_out_share(tmp_path):
    """Each is thirty unrelated lines here, which only the marks can tell for one game."""
    encoder, lines = Encoder(), list(Decoder(random_chunk(0, games=40, plies=12)))
    starts = [(Game(fen), move) for fen, move, *_ in lines]
    rng = random.Random(0)
    for number in range(1100):
        encoder.start_game()
        for game, move in rng.sample(starts, 30):
            encoder.add(game, move, number, 1)
    write_chunks(tmp_path / "a.binpack", encoder.finish_chunks(Notes()))
    assert (
        run_here("data", "convert", tmp_path / "a.binpack", tmp_path / "b.binpack")["chunks"] == 2
    )
    for chunk in read_chunks(tmp_path / "b.binpack"):
        assert read_marks(chunk, GAME_STARTS)[::30].all()
    (held,) = Reader(tmp_path / "b.binpack", holdout=0.2, held_out=True)
    assert set(Counter(held["score"]).values()) == {30}
    assert len(held) / 33000 == pytest.approx(0.2, abs=0.06)


def test_stats_and_score_count_no_draw_for_it(tmp_path):
    whole = write_pgn(tmp_path / "whole.pgn")
    finished = write_pgn(tmp_path / "finished.pgn", ["1-0", "1/2-1/2"])
    results = run_here("data", "stats", whole)["results"]
    assert results == {"win": 2, "draw": 2, "loss": 1, "unknown": 4}
    scored = run_here("score", whole)
    assert scored["positions"] == 9
    assert scored["result_loss"] == pytest.approx(run_here("score", finished)["result_loss"])
    assert run_here("score", write_pgn(tmp_path / "none.pgn", ["*"]))["result_loss"] is None
    run_here("score", whole, "--limit", 5, "--output", tmp_path / "part.binpack")
    assert run_here("data", "stats", tmp_path / "part.binpack")["results"]["unknown"] == 2


def test_self_play_that_meets_its_ply_limit_has_no_result(tmp_path):
    figures = batchmate.selfplay(tmp_path, games=2, nodes=4, max_plies=5)
    assert (figures["unfinished_games"], figures["draws"]) == (2, 0)
    for name in ("shard-000000.binpack", "shard-000000.pgn"):
        assert run_here("data", "stats", tmp_path / name)["results"]["unknown"] == 10


def test_the_first_releases_self_play_has_no_draw_for_a_game_that_was_cut_off(tmp_path):
    shard = FIXTURES / "selfplay-v1" / "shard-000000.binpack"
    run_here("data", "convert", shard, tmp_path / "a.plain")
    for path in (shard, tmp_path / "a.plain"):
        results = run_here("data", "stats", path)["results"]
        assert (results["draw"], results["unknown"]) == (0, 8)


@pytest.mark.parametrize(
    ("origin", "unknown"),
    [
        (UNMARKED := {"command": "selfplay", "max_plies": 3}, [0, 0, 1, 1, 1, 0, 0, 0]),
        ({"command": "score", "source": UNMARKED}, [0, 0, 1, 1, 1, 0, 0, 0]),
        (UNMARKED | {"marks_cut_off_games": True}, [0] * 8),
    ],
)
def test_only_an_unmarked_draw_at_the_ply_limit_was_cut_off(tmp_path, origin, unknown):
    encoder = Encoder()
    for plies, result in [(2, 0), (3, 0), (3, 1)]:
        game = Game()
        for ply, move in enumerate(["e2e4", "e7e5", "g1f3"][:plies]):
            encoder.add(game, move, 0, result * (-1) ** ply)
            game.push(move)
    write_chunks(tmp_path / "a.binpack", encoder.finish_chunks(Notes(100, origin)))
    (arrays,) = Reader(tmp_path / "a.binpack", shuffle=False, transform=to_arrays)
    assert (~arrays["result_known"]).tolist() == unknown


def test_version_1_opens():
    path = FIXTURES / "unknown-results-v1.binpack"
    (arrays,) = Reader(path, shuffle=False, filters=Filters(marked=False), transform=to_arrays)
    assert arrays["result_known"].tolist() == [True] * 3 + [False] * 4 + [True] * 2


@pytest.mark.parametrize("runs", ["[[0, 999999999999]]", "[[3, 1]]", "[[0.5, 2]]", "[7]", "7"])
def test_marks_that_do_not_fit_are_refused(tmp_path, runs):
    notes = Notes(extra={"unknown_results": {"version": 1, "runs": json.loads(runs)}})
    write_chunks(tmp_path / "a.binpack", [random_chunk(0, notes=notes)])
    with pytest.raises(RefusedError, match="unknown results of chunk 1 are damaged"):
        run_here("data", "validate", tmp_path / "a.binpack")
