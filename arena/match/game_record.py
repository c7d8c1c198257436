"""The tags and comments of a match's games."""

import datetime
from collections.abc import Sequence

import chess

from batchmate.arena.match.referee import BLACK, WHITE, Outcome, PlayedMove, Referee
from batchmate.board.formats.pgn_writer import RESULTS, played_game, score_comment

WHITE_RESULTS = {WHITE: 1, BLACK: -1, None: 0}
TERMINATIONS = {
    "time loss": "time forfeit",
    "illegal move": "rules infraction",
    "crash": "abandoned",
}


def write_game(referee: Referee, outcome: Outcome, names: Sequence[str], round_name: str) -> str:
    opening = referee.opening
    return played_game(
        chess.Board(opening.fen, chess960=opening.chess960),
        make_tags(referee, outcome, names, round_name),
        opening.moves,
        [(played.move, describe(played)) for played in referee.moves],
        outcome.reason,
    )


def make_tags(
    referee: Referee, outcome: Outcome, names: Sequence[str], round_name: str
) -> dict[str, str]:
    usual = "adjudication" if outcome.adjudicated else "normal"
    tags = {
        "Event": "Batchmate match",
        "Date": f"{datetime.date.today():%Y.%m.%d}",
        "Round": round_name,
        "White": names[WHITE],
        "Black": names[BLACK],
        "Result": RESULTS[WHITE_RESULTS[outcome.winner]],
        "Termination": TERMINATIONS[outcome.fault] if outcome.fault else usual,
    }
    white, black = (str(player.limit.tc or "-") for player in referee.players)
    if white == black:
        return tags | {"TimeControl": white}
    return tags | {"WhiteTimeControl": white, "BlackTimeControl": black}


def describe(played: PlayedMove) -> str:
    """Such as `+0.35/12 0.104s`: the mover's score, depth and time."""
    spent = f"{played.seconds:.3f}s"
    if played.info is None:
        return spent
    mate = played.info.mate
    plies = None if mate is None else 2 * mate - (mate > 0)
    return f"{score_comment(played.info.cp or 0, plies, played.info.depth)} {spent}"
