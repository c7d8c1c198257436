"""How long to think. All times are in seconds from the start of the engine's clock."""

import math
from dataclasses import dataclass

from batchmate.engine.limits import Limits

MOVES_TO_PLAN_FOR = 14  # fewer than a game has left, as early stops give much of the time back
MAX_CLOCK_SHARE = 0.3
LAST_MOVE_CLOCK_SHARE = 0.8  # when the clock is about to be refilled
DOUBT_EXTENSION = 2.0
FORCED_MOVE_SHARE = 0.05  # enough for a score, and a reply to ponder on
PRUNING_FACTOR = 1.33  # the runner-up will not get every playout that is left
PRUNING_WARM_UP = 0.1  # the speed is not known before this share of the target
MIN_MOVE_TIME_MARGIN = 0.01
EVALUATION_CLOCK_SHARE = 0.5  # the most that waiting for the root's evaluation may take
# A client that sends a clock of 1 ms or less has kept time back for itself.
EMPTY_CLOCK, EMPTY_CLOCK_WAIT = 0.001, 0.05


@dataclass(frozen=True)
class Budget:
    target: float = math.inf  # what the move should take, unless it is easy or in doubt
    deadline: float = math.inf  # when the best move so far is played, whatever is in flight
    last_moment: float = math.inf  # when even a move that no network has seen is played

    def is_spent(
        self, elapsed: float, *, lead: int, doubtful: bool, playout_rate: float | None
    ) -> bool:
        """With a `playout_rate`, stop as soon as the runner-up cannot make up the `lead`."""
        if elapsed >= min(self.target * (DOUBT_EXTENSION if doubtful else 1), self.deadline):
            return True
        if doubtful or playout_rate is None or elapsed < PRUNING_WARM_UP * self.target:
            return False
        return lead * PRUNING_FACTOR > playout_rate * (self.target - elapsed)


def plan(limits: Limits, *, white: bool, overhead: float, forced: bool = False) -> Budget:
    on_clock = _plan_clock(limits, white, overhead)
    target = on_clock.target * (FORCED_MOVE_SHARE if forced else 1)
    if limits.move_time is None:
        return Budget(target, on_clock.deadline, on_clock.last_moment)
    margin = min(max(overhead, MIN_MOVE_TIME_MARGIN), limits.move_time / 2)
    return Budget(
        target,
        min(on_clock.deadline, limits.move_time - margin),
        min(on_clock.last_moment, limits.move_time - margin / 2),
    )


def _plan_clock(limits: Limits, white: bool, overhead: float) -> Budget:
    clocks = limits.white_clock, limits.black_clock
    own, other = clocks if white else clocks[::-1]
    clock = other if own is None else own
    if clock is None:
        return Budget()
    increment = max(limits.white_increment if white else limits.black_increment, 0)
    moves = min(max(limits.moves_to_go or 0, 0) or MOVES_TO_PLAN_FOR, MOVES_TO_PLAN_FOR)
    usable = max(clock - overhead, 0)
    most = usable * max(MAX_CLOCK_SHARE, LAST_MOVE_CLOCK_SHARE / moves)
    target = min(usable / moves + increment, most)
    deadline = min(DOUBT_EXTENSION * target, most)
    wait = EMPTY_CLOCK_WAIT if clock <= EMPTY_CLOCK else EVALUATION_CLOCK_SHARE * clock
    return Budget(target, deadline, max(deadline, wait))
