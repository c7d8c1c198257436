"""The scout, in a tree whose evaluations know nothing of chess."""

import pytest

from batchmate.board.game import Game
from batchmate.engine.library.engine import Engine
from batchmate.search.parameters import choose_parameters
from tests.search.test_search import KIWIPETE, check_lines, new_search, searched


def tipped(game, playouts=100):
    search = searched(game, playouts, new_search(ScoutEffort=1000, ScoutPrior=2))
    check_lines(search, game)
    return {line.move for line in search.lines() if line.prior == 2}


@pytest.mark.parametrize(
    ("fen", "move"),
    [
        ("r3k3/pp3ppp/8/3N4/8/8/PP3PPP/4K3 w - - 0 1", "d5c7"),  # a fork with check
        ("6k1/pp3ppp/2n1n3/8/3P4/2P5/PP3PPP/3R2K1 w - - 0 1", "d4d5"),  # a quiet one
        ("8/8/8/8/8/k7/p7/2K5 w - - 0 1", None),
        ("4r2k/pp4pp/7N/8/2Q5/7P/6P1/7K w - - 0 1", "c4g8"),  # a queen for a smothered mate
    ],
)
def test_a_move_that_wins_by_force_gets_the_scouts_prior(fen, move):
    found = tipped(Game(fen))
    assert move in found if move else not found


def test_nothing_is_tipped_at_the_start():
    assert not tipped(Game())


def test_a_tip_leads_the_tree_to_a_sacrifice_and_its_proof():
    # 1. Nh6+ Kh8 2. Qg8+ Rxg8 3. Nf7 mate
    game = Game("r5k1/pp3Npp/8/8/2Q5/7P/6P1/7K w - - 0 1")
    blind, scouted = (
        searched(game, 300, new_search(ScoutEffort=effort)).lines()[0] for effort in (0, 1000)
    )
    assert (blind.mate, scouted.mate) == (0, 5)


def test_tips_leave_a_full_tree_whole_and_a_search_repeatable():
    search, game = new_search(1, ScoutEffort=20), Game(KIWIPETE)
    first = searched(game, 30_000, search).lines()
    check_lines(search, game)
    assert search.fullness == 1
    search.clear()
    assert searched(game, 30_000, search).lines() == first


def test_a_slow_network_on_the_cpu_is_scouted_for_unless_told_otherwise(shared):
    with Engine(shared / "networks" / "tinygyal-8.pb", provider="cpu") as engine:
        assert engine._player.resources.parameters["scout_effort"] > 1
    assert not choose_parameters("lc0", {}, {})["scout_effort"]
    assert not choose_parameters("lc0", {}, {"ScoutEffort": 0}, on_cpu=True)["scout_effort"]


def test_a_kept_root_keeps_its_tips_and_is_scouted_as_a_fresh_one_is():
    fork = "r3k3/p4ppp/1p6/3N4/8/8/PP3PPP/4K3 w - - 0 1"
    search = searched(Game(fork), 100, new_search(ScoutEffort=1000, ScoutPrior=2))
    search.start(Game(fork))
    assert {line.move: line.prior for line in search.lines()}["d5c7"] == 2

    # With 300 visits at an effort of 0.9, only a root gets the least that is worth scouting.
    before = fork.replace("p4ppp/1p6", "pp3ppp/8").replace(" w ", " b ")
    search = searched(Game(before), 270, new_search(ScoutEffort=0.9, ScoutPrior=2), moves=["b7b6"])
    searched(Game(before, ["b7b6"]), 600, search)
    assert {line.move: line.prior for line in search.lines()}["d5c7"] == 2
