"""Endings that need transpositions and cycles to be understood."""

import math
import random

import chess
import pytest
from chess.engine import Limit

from batchmate import Engine
from batchmate.board.game import Game
from batchmate.engine.choice import hard_ending
from batchmate.engine.clock import Budget
from batchmate.engine.limits import Control
from batchmate.training.generate.starts import scatter
from tests.search.test_search import check_lines, new_search, searched


@pytest.fixture(scope="module")
def engine():
    with Engine(provider="cpu", options={"Hash": 32}) as engine:
        yield engine


def analyse(engine, fen, nodes, **arguments):
    engine.new_game()
    info = engine.analyse(chess.Board(fen), Limit(nodes=nodes), **arguments)
    return info["pv"][0].uci(), info["score"].relative.score(mate_score=10_000)


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [70_000, 100_000, 200_000])
def test_corresponding_squares_win_fines_seventieth_position(engine, nodes):
    """Detours that end in a repetition must not wear the win away as the search goes on."""
    move, score = analyse(engine, "8/k7/3p4/p2P1p2/P2P1P2/8/8/K7 w", nodes)
    assert (move, score > 300) == ("a1b1", True)


def test_the_distant_opposition_holds(engine):
    move, score = analyse(engine, "8/8/8/1p1p4/8/2P5/1K6/4k3 w", 100_000)
    assert (move, abs(score) < 30) == ("b2a1", True)


def test_a_rook_that_may_not_be_taken_checks_for_ever(engine):
    assert analyse(engine, "7k/2R4P/4K3/8/5r2/2P5/8/8 b", 10_000) == ("f4f6", 0)
    fen = "7k/R6P/4K3/8/8/P7/r7/8 w"
    assert analyse(engine, fen, 30_000, root_moves=[chess.Move.from_uci("a3a4")])[1] == 0
    assert analyse(engine, fen, 60_000)[0] != "a3a4"


def test_no_perpetual_check_is_claimed_in_a_lost_ending(engine, tables):
    """A rook against a queen has many checks, and now and then a true perpetual."""
    rng, lost = random.Random(1), 0
    while lost < 60:
        game = Game(scatter("Rq", rng))
        if not game.ending() and tables.wdl(game) == -2:
            lost += 1
            assert analyse(engine, game.fen(), 300)[1] < 0, game.fen()


def test_transposed_lines_share_their_search():
    # Only the kings can move, so there are few positions and no end of lines.
    game = Game("8/k7/8/p1p1p1p1/P1P1P1P1/8/8/K7 w - - 0 1")
    search = new_search()
    searched(game, 30_000, search)
    check_lines(search, game)
    assert search.fullness < 0.06
    assert abs(search.lines()[0].q) < 0.05


def test_a_mate_found_early_in_the_count_is_not_announced_when_it_is_too_late():
    shuffles = ["e3d3", "h7h8", "d3d2", "h8h7", "d2e2", "h7h8", "e2e3", "h8h7"]
    fen, search = "8/7k/8/8/8/4K3/1R6/R7 w - - 90 80", new_search()
    assert searched(Game(fen), 200_000, search).lines()[0].mate == 3
    assert not any(line.mate for line in searched(Game(fen, shuffles), 5000, search).lines())


def test_a_mate_is_not_announced_through_a_position_that_has_stood_twice():
    # Rg2 mates next move, unless the position after it has stood twice before.
    fen, search = "7k/8/8/8/8/4K3/6R1/R7 b - - 0 1", new_search()
    away_and_back = ["h8h7", "g2b2", "h7h8", "b2g2"]
    once = searched(Game(fen, away_and_back[:3]), 5000, search, moves=["b2g2"]).lines()[0]
    twice = searched(Game(fen, (2 * away_and_back)[:7]), 5000, search, moves=["b2g2"]).lines()[0]
    assert (once.mate, twice.mate, twice.drawn) == (3, 0, True)


@pytest.mark.parametrize(("draw_value", "repeats"), [(0.9, True), (-0.9, False)])
def test_a_draws_value_steers_the_move_and_leaves_its_score_alone(draw_value, repeats):
    shuffle = ["g1f3", "g8f6", "f3g1", "f6g8"]
    search = searched(Game(None, shuffle + shuffle[:3]), 3000, draw_value=draw_value)
    assert (search.lines()[0].move == "f6g8") == repeats
    assert {line.move: line.q for line in search.lines()}["f6g8"] == 0
    assert abs(search.lines()[0].q) < 0.1


def test_bishop_and_knight_value_the_corner_in_which_they_mate(engine):
    right, wrong = (
        analyse(engine, f"k7/8/2K5/8/8/8/8/{pieces}N3 w", 1)[1] for pieces in ("1B2", "2B1")
    )
    assert right > wrong + 100 > 400


def best_defence(game, tables):
    def holds_for(move):
        after = game.copy()
        after.push(move)
        return tables.dtz(after) if tables.wdl(after) > 0 else math.inf

    return max(game.legal_moves(), key=holds_for)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fen",
    [
        "k7/2BK4/8/2N5/8/8/8/8 w",  # The king must be let out of the wrong corner.
        "3k4/5Q2/1r6/3K4/8/8/8/8 w",  # The rook holds the third rank.
    ],
)
def test_a_hard_ending_is_won_against_the_best_defence(engine, tables, fen):
    game = Game(fen)
    engine.new_game()
    while not game.ending():
        if game.white_to_move:
            game.push(engine.play(game.to_board(), Limit(nodes=12_000)).move.uci())
        else:
            game.push(best_defence(game, tables))
    assert (game.ending(), game.white_to_move) == ("checkmate", False)


def test_a_mate_that_has_been_announced_is_carried_out(engine):
    game = Game("8/8/8/8/7N/5K2/4B2k/8 w - - 0 1")
    engine.new_game()
    mate = engine.analyse(game.to_board(), Limit(nodes=300_000))["score"].white().mate()
    while not game.ending():
        result = engine.play(game.to_board(), Limit(nodes=1))
        assert 0 < result.info["score"].white().mate() <= mate
        mate -= 1
        game.push(result.move.uci())
        if not game.ending():
            game.push(result.ponder.uci())
    assert game.ending() == "checkmate"


@pytest.mark.parametrize(("nodes", "positions"), [(-(10**12), 40), (0, 40), (10, 400)])
def test_a_node_limit_bounds_the_search_of_a_hard_ending(monkeypatch, nodes, positions):
    asked, game = [], Game("3k4/5Q2/1r6/3K4/8/8/8/8 w")
    monkeypatch.setattr(hard_ending, "hard_ending_move", lambda *given: asked.append(given[2]))
    hard_ending.settle_hard_ending(new_search(), game, [], nodes, Budget(), Control())
    assert asked == [positions]


def test_analysis_of_a_hard_ending_is_left_to_the_tree(engine):
    board = chess.Board("3k4/5Q2/1r6/3K4/8/8/8/8 w")
    engine.new_game()
    children = engine.search(board, Limit(nodes=500)).children
    assert sum(child.visits > 0 for child in children.values()) > 1
