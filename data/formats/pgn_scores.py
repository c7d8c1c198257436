"""Engine scores in PGN comments, as centipawns or binpack mate scores."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from batchmate.data.binpack.chunks import MATE_SCORE

CENTIPAWNS = 100
LONGEST_MATE = 246  # plies
HIGHEST_SCORE = 31506  # Above it are tablebase wins and mates.
CLEAR_LEAD = 150  # Two engines seldom both believe that they lead by this much.
LEAST_WHITE_VOTES = 4

SIGN = r"(?P<sign>[-+\u2212]?)"
PAWNS = r"(?P<pawns>\d{1,9}[.,]\d+)"
# Cute Chess and fastchess: `+0.31/12 0.5s` and `-M4/20`. OpenBench: `+0.31 14/20 510 90000`.
# ChessBase: `0.31/12 2` and `#3/20 1`. Some put the expected reply first.
SEARCH_SCORE = re.compile(
    rf"\s*(?:\([^()]*\)\s*)?{SIGN}(?:M(?P<plies>\d{{1,9}})|#(?P<moves>-?\d{{1,9}})|{PAWNS})"
    r"(?: \d+)?/\d",
    re.IGNORECASE,
)
# TCEC: `d=20, sd=41, wv=0.31,` and `wv=-M5`.
WHITE_VALUE = re.compile(rf"\bwv={SIGN}(?:M(?P<plies>\d{{1,9}})|#(?P<moves>-?\d{{1,9}})|{PAWNS})")
# Lichess and python-chess: `[%eval 0.31]`, `[%eval #-2,20]`. ChessBase: `[%eval 31,20]`.
# Others write a mate as `[%eval -M2]`.
EVAL = re.compile(
    rf"\[%eval\s+{SIGN}(?:[#M](?P<moves>[+-]?\d{{1,9}})(?:,\d+)?|(?P<centipawns>\d{{1,9}}),\d+"
    r"|(?P<pawns>\d{1,9}(?:\.\d*)?|\.\d+)(?:,\d+)?)\s*\]",
    re.IGNORECASE,
)


class _Ply(NamedTuple):
    view: int  # 1 if White moves, and -1 if Black does
    comment_before: str
    comment_after: str


class ScoreReader:
    """Reads one file's games, in order.

    A search's score may be the mover's or White's, and nothing says which. But once a side leads,
    the mover's scores change sign with each move, and White's do not. A game that stays level is
    read like the earlier ones that were spelt the same way. With none, the spelling decides: those
    who write the mover's view put a + before a lead, and ChessBase does not.
    """

    def __init__(self) -> None:
        self._is_unsigned = False  # whether the last game with a lead left out its +
        self._white_votes: Counter[bool] = Counter()  # less the mover's, for each spelling

    def of_game(self, comments: Sequence[str], *, white_starts: bool) -> list[int | None]:
        """Each mover's score before the move. `comments` start with the one before any move."""
        plies = [
            _Ply(1 if white_starts == (index % 2 == 0) else -1, *around)
            for index, around in enumerate(pairwise(comments))
        ]
        searches = [SEARCH_SCORE.match(ply.comment_after) for ply in plies]
        are_whites = self._are_whites(searches)
        return [
            _score(found, ply.view if are_whites else 1) if found else _white_score(ply)
            for ply, found in zip(plies, searches, strict=True)
        ]

    def _are_whites(self, searches: Sequence[re.Match[str] | None]) -> bool:
        scores = [_score(found, 1) if found else 0 for found in searches]
        if leads := [found for found in searches if found and _score(found, 1) > 0]:
            self._is_unsigned = not any(found["sign"] for found in leads)
        is_unsigned = self._is_unsigned
        votes = [a * b > 0 for a, b in pairwise(scores) if min(abs(a), abs(b)) >= CLEAR_LEAD]
        if votes and not all(votes):
            verdict = 2 * sum(votes) > len(votes) if is_unsigned else sum(votes) > 0.9 * len(votes)
        elif len(votes) >= (1 if is_unsigned else LEAST_WHITE_VOTES):
            verdict = True
        else:
            earlier = self._white_votes[is_unsigned]
            return earlier > 0 if earlier else is_unsigned
        self._white_votes[is_unsigned] += 1 if verdict else -1
        return verdict


def _white_score(ply: _Ply) -> int | None:
    """`wv` is of the position before its move, and `[%eval]` of the one after."""
    found = WHITE_VALUE.search(ply.comment_after) or EVAL.search(ply.comment_before)
    return _score(found, ply.view) if found else None


def _score(found: re.Match[str], view: int) -> int:
    """`view` is -1 if the text gives the score as the mover's opponent sees it."""
    parts = found.groupdict()
    sign = view if parts["sign"] in ("", "+") else -view
    if parts["moves"]:
        moves = sign * int(parts["moves"])
        return _mate(2 * moves - 1) if moves > 0 else -_mate(-2 * moves)
    if parts.get("plies"):
        return sign * _mate(int(parts["plies"]))
    size = parts.get("centipawns") or float(parts["pawns"].replace(",", ".")) * CENTIPAWNS
    return sign * min(round(float(size)), HIGHEST_SCORE)


def _mate(plies: int) -> int:
    return MATE_SCORE - min(plies, LONGEST_MATE)
