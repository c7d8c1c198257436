"""Engine scores in PGN comments, as centipawns or binpack mate scores."""

import re

from batchmate.data.binpack.chunks import MATE_SCORE

CENTIPAWNS = 100
LONGEST_MATE = 246  # plies
HIGHEST_SCORE = 31506  # Above it are tablebase wins and mates.

# Cute Chess and fastchess: `+0.31/12 0.5s` and `-M4/20`. Some put the expected reply first.
MOVER_SCORE = re.compile(
    r"\s*(?:\(\S+\)\s*)?(?P<sign>[+-]?)(?:M(?P<plies>\d{1,9})|(?P<pawns>\d{1,9}\.\d+))/\d",
    re.IGNORECASE,
)
# Lichess and python-chess: `[%eval 0.31]`, `[%eval #-2,20]`. ChessBase: `[%eval 31,20]`.
EVAL = re.compile(
    r"\[%eval\s+(?:#(?P<moves>[+-]?\d{1,9})(?:,\d+)?|(?P<centipawns>[+-]?\d{1,9}),\d+"
    r"|(?P<pawns>[+-]?(?:\d{1,9}(?:\.\d*)?|\.\d+))(?:,\d+)?)\s*\]",
    re.IGNORECASE,
)


def score_before_move(comment: str) -> int | None:
    """What the engine that made the move thought of the position that it moved from."""
    if not (found := MOVER_SCORE.match(comment)):
        return None
    size = _mate(int(found["plies"])) if found["plies"] else _pawns(float(found["pawns"]))
    return -size if found["sign"] == "-" else size


def score_after_move(comment: str, *, white_to_move: bool) -> int | None:
    """`[%eval]` is White's view of the position reached. This returns the next mover's."""
    if not (found := EVAL.search(comment)):
        return None
    view = 1 if white_to_move else -1
    if found["moves"]:
        moves = view * int(found["moves"])
        return _mate(2 * moves - 1) if moves > 0 else -_mate(-2 * moves)
    return view * _pawns(float(found["pawns"] or int(found["centipawns"]) / CENTIPAWNS))


def _mate(plies: int) -> int:
    return MATE_SCORE - min(plies, LONGEST_MATE)


def _pawns(pawns: float) -> int:
    return max(-HIGHEST_SCORE, min(round(pawns * CENTIPAWNS), HIGHEST_SCORE))
