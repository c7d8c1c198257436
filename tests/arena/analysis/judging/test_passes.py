from collections import defaultdict

import pytest

from batchmate.arena.analysis.analyst import Analyst
from batchmate.arena.analysis.judging.passes import AT_TURNS, IN_DOUBT, QUICK, judge_game
from batchmate.board.game import Game
from batchmate.engine.limits import Limits
from batchmate.engine.options import Options
from batchmate.engine.report import Report, Variation
from batchmate.search.results import RootMove
from tests.arena.analysis.test_games import games_in

GAME = "1. a3 a6 2. b3 b6 3. c3 c6 *"
IMMORTAL_GAME = """
1. e4 e5 2. f4 exf4 3. Bc4 Qh4+ 4. Kf1 b5 5. Bxb5 Nf6 6. Nf3 Qh6 7. d3 Nh5 8. Nh4 Qg5
9. Nf5 c6 10. g4 Nf6 11. Rg1 cxb5 12. h4 Qg6 13. h5 Qg5 14. Qf3 Ng8 15. Bxf4 Qf6 16. Nc3 Bc5
17. Nd5 Qxb2 18. Bd6 Bxg1 19. e5 Qxa1+ 20. Ke2 Na6 21. Nxg7+ Kd8 22. Qf6+ Nxf6 23. Be7# 1-0"""


class DeepeningAnalyst:
    """Always wants to push the h-pawn. `chances(ply, effort)` are White's, in thousandths."""

    def __init__(self, chances):
        self.chances, self.efforts = chances, defaultdict(list)

    def forget(self):
        pass

    def search(self, game, moves=None, runners_up=0, effort=1):
        ply = game.ply
        if ply and game.to_board().peek().uci()[0] == "h":
            ply -= 1  # Its own move keeps the position's worth.
        else:
            self.efforts[ply].append(effort)
        wins = self.chances(ply, effort)
        wins, move = (wins, "h2h3") if game.white_to_move else (1000 - wins, "h7h6")
        found = Variation((move,), wins - 500, (wins, 0, 1000 - wins))
        return Report(variations=(found,), lines=(RootMove((move,), 1),))


def judged(chances):
    analyst = DeepeningAnalyst(chances)
    steps = judge_game(analyst, games_in(GAME)[0], lambda: None)
    return [step.loss for step in steps[:-1]], [max(analyst.efforts[ply]) for ply in range(7)]


def test_only_the_positions_beside_a_swing_get_more_than_a_quick_search():
    losses, efforts = judged(lambda ply, effort: 500 if ply <= 2 else 100)
    assert losses == [0, 0, 0.4, 0, 0, 0]
    assert efforts == [QUICK, QUICK, AT_TURNS, AT_TURNS, QUICK, QUICK, QUICK]


def test_a_mark_in_doubt_is_settled_by_the_longest_search():
    after = {QUICK: 540, AT_TURNS: 580, IN_DOUBT: 700}
    losses, efforts = judged(lambda ply, effort: 500 if ply <= 5 else after[effort])
    assert (losses[5], efforts[4:]) == (0.2, [QUICK, IN_DOUBT, IN_DOUBT])


def test_a_steady_inaccuracy_gets_the_longest_search_too():
    after = {QUICK: 550, AT_TURNS: 550, IN_DOUBT: 700}
    losses, _ = judged(lambda ply, effort: 500 if ply <= 5 else after[effort])
    assert losses[5] == 0.2


def test_a_chance_that_only_a_longer_search_sees_marks_the_move_that_missed_it():
    def chances(ply, effort):
        return 500 if ply <= 2 else 100 if ply == 3 and effort > QUICK else 450

    losses, efforts = judged(chances)
    assert losses == [0, 0, 0.4, 0.35, 0, 0]
    assert min(efforts[2:5]) > QUICK == efforts[6]


@pytest.mark.parametrize("limits", [Limits(nodes=800), Limits(depth=13)], ids=["nodes", "depth"])
def test_effort_multiplies_the_limit(limits):
    analyst, nodes = Analyst(Options().changed({"Hash": 4}), limits, print), []
    for effort in (1 / 4, 2):
        analyst.forget()
        nodes.append(analyst.search(Game(), effort=effort).nodes)
    analyst.close()
    assert nodes[1] == pytest.approx(8 * nodes[0], rel=0.1)


def test_the_loser_of_the_immortal_game_is_the_less_accurate(analyse):
    (review,) = analyse("a.pgn", "--json", content=IMMORTAL_GAME, nodes=1000)["reviews"]
    white, black = review["white"], review["black"]
    assert white["accuracy"] > black["accuracy"]
    assert white["average_centipawn_loss"] < black["average_centipawn_loss"]
