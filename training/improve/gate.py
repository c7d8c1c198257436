"""The match that a candidate must win. Its games share batches, as those of self-play do."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from batchmate.arena.match.standing import Pair, Standing
from batchmate.arena.openings import OpeningPlan
from batchmate.common.pool import InProcess
from batchmate.search.parameters import choose_parameters
from batchmate.training.selfplay.batcher import Queue, Script
from batchmate.training.selfplay.games import mover, result_by_rule
from batchmate.training.selfplay.job import open_workers
from batchmate.training.selfplay.runner import Hall, Model
from batchmate.training.selfplay.settings import Hardware, Play

Progress = Callable[[int, int], None]  # games played, and in all


class Heat(NamedTuple):
    """Some of a match's pairs of games. The candidate is White in the first of each."""

    models: tuple[Model, Model]  # the candidate, and the best so far
    play: Play  # it gives the nodes, the variant, the seed and the limit on plies
    hardware: Hardware
    pairs: range
    deadline: float


def play_gate(match: Heat, progress: Progress) -> Standing | None:
    """Returns None if the time ran out."""
    standing = Standing()
    progress(0, 2 * len(match.pairs))
    with open_workers(match.hardware, match.models) as pool:
        count = min(max(pool.size, 1), len(match.pairs))
        heats = (match._replace(pairs=match.pairs[start::count]) for start in range(count))
        work = partial(play_heat, progress=progress) if type(pool) is InProcess else play_heat
        for _, pairs in pool.as_finished(work, heats):
            if pairs is None:
                return None
            for pair in pairs:
                standing.add(pair)
            progress(standing.games, 2 * len(match.pairs))
    return standing


def play_heat(heat: Heat, progress: Progress = lambda done, total: None) -> list[Pair] | None:
    hall, play = Hall(heat.models, heat.hardware), heat.play
    opening_of = OpeningPlan(chess960=play.chess960, seed=play.seed).load()
    networks = [evaluator.network for evaluator in hall.evaluators]
    parameters = [choose_parameters(each.family, each.metadata, play.search) for each in networks]

    def script(number: int, queues: Sequence[Queue]) -> Script[tuple[int, int]]:
        """Returns the game's number, and the candidate's half points."""
        game, side = opening_of(number // 2).game(), -1 if number % 2 else 1
        seats = [queues[index].new_seat(parameters[index], play.nodes) for index in range(2)]
        for _ in range(play.max_plies):
            if game.ending():
                break
            seat = seats[mover(game) != side]
            seat.search.start(game, playouts=play.nodes)
            yield seat
            game.push(seat.search.lines()[0].move)
        return number, 1 + side * result_by_rule(game)

    numbers = [2 * pair + second for pair in heat.pairs for second in range(2)]
    points = {}
    with closing(hall.play(numbers, script)) as results:
        for result in results:
            if result:
                points[result[0]] = result[1]
                progress(len(points), len(numbers))
            if time.time() >= heat.deadline:
                return None
    return [Pair(pair, [points[2 * pair], points[2 * pair + 1]], [], "") for pair in heat.pairs]
