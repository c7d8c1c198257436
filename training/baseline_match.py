"""A candidate network's match against a baseline. Its games share batches, as self-play's do."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from batchmate.arena.match.standing import PairResult, Standing
from batchmate.arena.openings import OpeningSettings
from batchmate.common.pool import InProcess
from batchmate.search.batcher import GameCoroutine, SearchQueue
from batchmate.search.parameters import choose_parameters
from batchmate.training.selfplay.games import mover, result_by_rule
from batchmate.training.selfplay.job import open_workers
from batchmate.training.selfplay.runner import GameRunner, NetworkSpec
from batchmate.training.selfplay.settings import Hardware

Progress = Callable[[int, int], None]  # games played, and in all


class OutOfTimeError(Exception):
    """Unwinds a piece of work whose deadline has come."""


@dataclass(frozen=True)
class BaselineMatch:
    """Pairs of games from random openings. The candidate is White in the first of each."""

    models: tuple[NetworkSpec, NetworkSpec]  # the candidate, and the baseline
    pairs: range
    nodes: int
    max_plies: int  # then the game counts as drawn
    hardware: Hardware
    seed: int = 0  # of the openings
    chess960: bool = False
    search: Mapping[str, float] = field(default_factory=dict)
    deadline: float = math.inf


def play_baseline_match(
    match: BaselineMatch, progress: Progress = lambda done, total: None
) -> Standing:
    standing = Standing()
    progress(0, 2 * len(match.pairs))
    with open_workers(match.hardware, match.models) as pool:
        count = min(max(pool.size, 1), len(match.pairs))
        parts = (replace(match, pairs=match.pairs[start::count]) for start in range(count))
        work = partial(play_pairs, progress=progress) if type(pool) is InProcess else play_pairs
        for _, pairs in pool.as_finished(work, parts):
            if pairs is None:
                raise OutOfTimeError
            for pair in pairs:
                standing.add(pair)
            progress(standing.games, 2 * len(match.pairs))
    return standing


def play_pairs(
    match: BaselineMatch, progress: Progress = lambda done, total: None
) -> list[PairResult] | None:
    """One worker's part. Returns None if the time ran out."""
    runner = GameRunner(match.models, match.hardware)
    opening_of = OpeningSettings(chess960=match.chess960, seed=match.seed).load()
    networks = [evaluator.network for evaluator in runner.evaluators]
    parameters = [choose_parameters(each.family, each.metadata, match.search) for each in networks]

    def play_game(number: int, queues: Sequence[SearchQueue]) -> GameCoroutine[tuple[int, int]]:
        """Returns the game's number, and the candidate's half points."""
        game, side = opening_of(number // 2).game(), -1 if number % 2 else 1
        sides = [queues[index].new_search(parameters[index], match.nodes) for index in range(2)]
        for _ in range(match.max_plies):
            if game.ending():
                break
            batched = sides[mover(game) != side]
            batched.search.start(game, playouts=match.nodes)
            yield batched
            game.push(batched.search.lines()[0].move)
        return number, 1 + side * result_by_rule(game)

    numbers = [2 * pair + second for pair in match.pairs for second in range(2)]
    points = {}
    with closing(runner.play(numbers, play_game)) as results:
        for result in results:
            if result:
                points[result[0]] = result[1]
                progress(len(points), len(numbers))
            if time.time() >= match.deadline:
                return None
    return [
        PairResult(pair, [points[2 * pair], points[2 * pair + 1]], [], "") for pair in match.pairs
    ]
