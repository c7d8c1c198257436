"""Gives an ending that is too deep for the tree search to the alpha-beta search."""

import time

from batchmate.board.game import Game
from batchmate.engine.clock import Budget
from batchmate.engine.limits import Control
from batchmate.engine.search_run import moment
from batchmate.search.hard_endings import hard_ending_move, is_hard_ending
from batchmate.search.search import Search

TIME_SHARE = 0.85  # The tree search needs the rest to give the move a score.
POSITIONS_PER_PLAYOUT = 40  # They take about as long.
MOST_POSITIONS = 3_000_000  # under a second, in which nothing is reported


def settle_hard_ending(
    search: Search,
    game: Game,
    moves: list[str],
    playouts: int | None,
    budget: Budget,
    control: Control,
) -> str | None:
    """The move to play, or None to leave it to `search`, which has been started at `game`."""
    # A mate that the kept tree has proven may be too long for the other search to see.
    if not is_hard_ending(game) or any(line.mate > 0 for line in search.lines()):
        return None
    positions = MOST_POSITIONS if playouts is None else POSITIONS_PER_PLAYOUT * max(playouts, 1)
    allowed = TIME_SHARE * min(budget.target, budget.deadline)
    return hard_ending_move(
        game,
        moves,
        min(positions, MOST_POSITIONS),
        lambda: time.perf_counter() > moment(control, allowed, grace=0),
    )
