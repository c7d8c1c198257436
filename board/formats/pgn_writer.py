"""Writing PGN, with engines' scores as Cute Chess and fastchess write them."""

from collections.abc import Mapping, Sequence

import chess.pgn

RESULTS = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}  # by White's
# PGN has no way to write a brace inside a comment.
BRACES = str.maketrans("{}", "()")


def export_game(game: chess.pgn.Game) -> str:
    """The tags are written here, because python-chess 2 escapes them and 1.11 does not."""
    tags = "".join(f'[{name} "{_escape(value)}"]\n' for name, value in game.headers.items())
    return f"{tags}\n{game.accept(chess.pgn.StringExporter(headers=False))}\n\n"


def played_game(
    start: chess.Board,
    tags: Mapping[str, str],
    book: Sequence[str],
    played: Sequence[tuple[str, str]],
    ending: str,
) -> str:
    """Moves are UCI text. Each that was `played` has its comment, and the last the `ending` too."""
    game = chess.pgn.Game()
    game.setup(start)
    game.headers.update({name: " ".join(value.split()) for name, value in tags.items()})
    node: chess.pgn.GameNode = game
    moves = [*((move, "book") for move in book), *played]
    for number, (move, comment) in enumerate(moves, 1):
        text = f"{comment}, {ending}" if number == len(moves) else comment
        node = node.add_variation(chess.Move.from_uci(move), comment=text.translate(BRACES))
    return export_game(game)


def score_comment(centipawns: int, mate_plies: int | None, depth: int) -> str:
    """Such as `+0.35/12` or `-M4/20`, as the mover sees it."""
    if mate_plies is None:
        return f"{centipawns / 100:+.2f}/{depth}"
    return f"{'+' if mate_plies > 0 else '-'}M{abs(mate_plies)}/{depth}"


def _escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"')
