"""The alpha-beta search of the hard endings, judged by the Syzygy tables."""

import random

import pytest

from batchmate.board.game import Game
from batchmate.search.hard_endings import hard_ending_move
from batchmate.training.generate.starts import scatter

PHILIDOR = "1k6/1r6/2K5/Q7/8/8/8/8 w"


def chosen(game, moves=None, positions=100_000, out_of_time=lambda: False):
    return hard_ending_move(game, moves or game.legal_moves(), positions, out_of_time)


@pytest.mark.parametrize("material", ["Qr", "qR", "BN", "bn"])
def test_a_win_is_kept(tables, material):
    rng, tried = random.Random(material), 0
    while tried < 30:
        game = Game(scatter(material, rng))
        if game.white_to_move == material[0].isupper() and tables.wdl(game) == 2:
            game.push(chosen(game))
            assert tables.wdl(game) == -2, game.fen()
            tried += 1


def test_a_mate_is_better_than_the_rook():
    game = Game("7k/8/6K1/8/8/8/8/r3Q3 w")
    game.push(chosen(game))
    assert game.ending() == "checkmate"


def test_only_the_given_moves_are_searched():
    assert chosen(Game(PHILIDOR), ["a5d8", "a5a8"]) == "a5d8"


def test_a_position_of_the_game_is_not_repeated():
    first = chosen(Game(PHILIDOR))
    assert first == "a5e5"
    assert chosen(Game(PHILIDOR, [first, "b8a8", "e5a5", "a8b8"])) not in (first, None)


@pytest.mark.parametrize(
    "fen",
    [
        "1k6/1r6/2K5/Q7/8/8/8/8 b",
        "1k6/1r6/2K5/Q7/8/8/7P/8 w",
        "1k6/1b6/3K4/Q7/8/8/8/8 w",
        "k7/8/2K5/8/8/8/8/1B1N4 b",
        "4k2r/8/8/8/8/8/8/Q3K3 w k",
        "k7/8/8/8/r2K3Q/8/8/8 w",  # The skewer wins the queen.
        f"{PHILIDOR} - - 98 90",
    ],
)
def test_anything_else_is_left_to_the_tree_search(fen):
    assert chosen(Game(fen)) is None


def test_it_stops_when_told_to():
    answers = iter([False, False, True])
    game = Game("3k4/5Q2/1r6/3K4/8/8/8/8 w")
    assert chosen(game, positions=10**7, out_of_time=answers.__next__) in game.legal_moves()
    assert not list(answers)
    with pytest.raises(ZeroDivisionError):
        chosen(game, out_of_time=lambda: 1 / 0)
