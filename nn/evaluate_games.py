"""Runs games through a session from Python."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.encoding import slots
from batchmate.nn.encoding.batch import Batch
from batchmate.nn.session import Session


class Answer(NamedTuple):
    q: float
    draw: float
    moves_left: float  # negative if the network has no such output
    moves: list[str]
    priors: NDArray[np.float32]


def ask(session: Session, games: Sequence[Game]) -> list[Answer]:
    """Evaluate the games, a batch at a time. The session's batch is left empty."""
    batch, answers = session.batch, []
    for start in range(0, len(games), batch.capacity):
        chunk = games[start : start + batch.capacity]
        try:
            legal_moves = [slots.add_game(batch, game) for game in chunk]
            session.run()
            for slot, game in enumerate(chunk):
                answers.append(_read(batch, slot, game, legal_moves[slot]))
        finally:
            slots.clear(batch)
    return answers


def _read(batch: Batch, slot: int, game: Game, moves: list[str]) -> Answer:
    output = slots.read_slot(batch, slot, len(moves))
    if output is None:
        raise ModelError(f"the network's output is NaN, infinite or out of range for {game.fen()}")
    q, draw, moves_left, logits = output
    weights = np.exp(logits - logits.max(initial=-np.inf))
    return Answer(q, draw, moves_left, moves, weights / weights.sum())


def batch_seconds(session: Session, size: int, duration: float) -> float:
    """The median time to fill, run and read a batch, of three or more in `duration` seconds."""
    game = Game("r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R1BQ1RK1 w - - 3 10")
    times: list[float] = []
    end = time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        slots.fill(session.batch, game, size)
        session.run()
        slots.drain(session.batch)
        times.append(time.perf_counter() - start)
    return float(np.median(times))
