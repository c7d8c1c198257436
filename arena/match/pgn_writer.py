"""A refereed game as PGN, with scores as Cute Chess and fastchess write them."""

import datetime
from collections.abc import Sequence

import chess.pgn

from batchmate.arena.match.referee import BLACK, WHITE, Outcome, Referee, Turn

RESULTS = {WHITE: "1-0", BLACK: "0-1", None: "1/2-1/2"}
TERMINATIONS = {
    "time loss": "time forfeit",
    "illegal move": "rules infraction",
    "crash": "abandoned",
}


def write_game(referee: Referee, outcome: Outcome, names: Sequence[str], round_name: str) -> str:
    sheet = chess.pgn.Game()
    sheet.setup(chess.Board(referee.opening.fen, chess960=referee.opening.chess960))
    sheet.headers["Result"] = RESULTS[outcome.winner]
    tags = dict(sheet.headers) | make_tags(referee, outcome, names, round_name)
    moves = [*referee.opening.moves, *(turn.move for turn in referee.turns)]
    comments = ["book"] * len(referee.opening.moves) + list(map(describe, referee.turns)) or [""]
    comments[-1] = f"{comments[-1]}, {outcome.reason}".removeprefix(", ")
    node: chess.pgn.GameNode = sheet
    for move, comment in zip(moves, comments, strict=False):
        node = node.add_variation(chess.Move.from_uci(move), comment=comment)
    header = "".join(f'[{tag} "{escape(value)}"]\n' for tag, value in tags.items())
    return f"{header}\n{sheet.accept(chess.pgn.StringExporter(headers=False))}\n\n"


def escape(value: str) -> str:
    """Done here because python-chess 2 escapes tags and 1.11 does not."""
    return " ".join(value.split()).replace("\\", "\\\\").replace('"', '\\"')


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
        "Termination": TERMINATIONS[outcome.fault] if outcome.fault else usual,
    }
    white, black = (str(seat.limit.tc or "-") for seat in referee.seats)
    if white == black:
        return tags | {"TimeControl": white}
    return tags | {"WhiteTimeControl": white, "BlackTimeControl": black}


def describe(turn: Turn) -> str:
    """Such as `+0.35/12 0.104s`: the mover's score in pawns, depth and time. Mates count plies."""
    spent = f"{turn.seconds:.3f}s"
    if turn.info is None:
        return spent
    if (mate := turn.info.mate) is None:
        score = f"{(turn.info.cp or 0) / 100:+.2f}"
    else:
        score = f"+M{2 * mate - 1}" if mate > 0 else f"-M{-2 * mate}"
    return f"{score}/{turn.info.depth} {spent}"
