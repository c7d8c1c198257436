"""A checkpoint's match against the baseline network."""

import sys
from pathlib import Path

from batchmate.arena.client.driver import EngineSpec
from batchmate.arena.client.limits import Limit
from batchmate.arena.match.engine_pair import Player
from batchmate.arena.match.referee import Rules
from batchmate.arena.match.run import Match, play_match
from batchmate.training.trainer.history import Row
from batchmate.training.trainer.settings import RunOptions

LONGEST_GAME = 150  # moves


def spar(candidate: Path, baseline: Path, options: RunOptions) -> Row:
    """Every match has the same openings, so that one checkpoint's result compares with the next."""

    def player(model: Path) -> Player:
        # -P keeps a chess.py or a folder named batchmate, if the user is beside one, from loading.
        command = (sys.executable, "-P", "-m", "batchmate", "--model", str(model))
        return Player(EngineSpec(command, {"Hash": "16"}), Limit(nodes=options.match_nodes))

    match = Match(
        player(candidate),
        player(baseline),
        games=options.match_games,
        rules=Rules(max_moves=LONGEST_GAME),
        concurrency=options.threads,
    )
    estimate = play_match(match).estimate
    if estimate.error is None:  # All games went one way.
        return {"elo": estimate.elo}
    return {"elo": estimate.elo, "elo_error": estimate.error}
