import itertools

import chess
from chess.engine import Limit

import batchmate
from batchmate.engine.handicap import HIGHEST_ELO, LEVELS, LOWEST_ELO, handicap_for


def test_a_higher_elo_never_gets_fewer_nodes_or_more_chance():
    handicaps = [handicap_for(elo) for elo in range(LOWEST_ELO, HIGHEST_ELO + 1)]
    for weaker, stronger in itertools.pairwise(handicaps):
        assert weaker.nodes <= stronger.nodes
        assert weaker.temperature >= stronger.temperature >= 0
    assert [handicap_for(elo).nodes for elo in LEVELS] == [level.nodes for level in LEVELS.values()]


def test_the_limit_weakens_play_but_not_analysis():
    board, budget = chess.Board(), handicap_for(1700).nodes
    with batchmate.Engine(options={"UCI_Elo": 1700, "Hash": 4}) as engine:
        assert engine.play(board, Limit(nodes=2 * budget)).info["nodes"] == 2 * budget
        engine.configure({"UCI_LimitStrength": True})
        assert engine.play(board, Limit(nodes=2)).info["nodes"] == 2
        results = [engine.play(board, Limit(time=600)) for _ in range(60)]
        assert {result.info["nodes"] for result in results} == {budget}
        assert len({result.move for result in results}) > 1
        assert engine.analyse(board, Limit(nodes=2 * budget))["nodes"] == 2 * budget
