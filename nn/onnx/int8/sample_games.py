"""Positions from games that a network plays against itself, by its policy alone."""

import numpy as np

from batchmate.board.game import Game
from batchmate.nn.evaluate_games import ask
from batchmate.nn.session import Session

GAMES_AT_ONCE = 16
MAX_PLIES = 160


def sample_positions(session: Session, count: int, seed: int = 0) -> list[Game]:
    """Each comes with its history. Whole games follow one another, so a slice has all phases."""
    random = np.random.default_rng(seed)
    finished: list[Game] = []
    playing = [[Game()] for _ in range(min(GAMES_AT_ONCE, count // MAX_PLIES + 1))]
    while len(finished) < count:
        answers = ask(session, [line[-1] for line in playing])
        for line, answer in zip(playing, answers, strict=True):
            game = line[-1].copy()
            game.push(answer.moves[random.choice(len(answer.moves), p=answer.priors)])
            if game.ending() or len(line) == MAX_PLIES:
                finished += line
                line[:] = [Game()]
            else:
                line.append(game)
    return finished[:count]
