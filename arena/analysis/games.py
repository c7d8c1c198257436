"""Reading the games of a PGN file, each of which stands or falls alone."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import chess.pgn

from batchmate.board.formats.pgn_text import GameText, split_games
from batchmate.board.game import Game
from batchmate.common.errors import DataError
from batchmate.common.text import TextError


def read_games(
    path: Path, encoding: str | None, numbers: range, most: int | None
) -> dict[int, GameText]:
    """The games with those `numbers`, counted from 1. More than `most` of them are refused.

    They are left as text, which takes a fiftieth of the memory.
    """
    with path.open("rb") as file:
        chosen = islice(split_games(file, encoding), numbers.start - 1, numbers.stop - 1)
        try:
            texts = list(islice(chosen, most and most + 1))
        except TextError as error:
            raise DataError(f"{path}: {error}") from None
    if most and len(texts) > most:
        raise DataError(f"a report holds at most {most} games; choose some, as --game 1-{most}")
    return dict(enumerate(texts, numbers.start))


def walk(pgn: chess.pgn.Game) -> Iterator[Game]:
    """Each position of the main line in turn, as one Game that changes until a null move."""
    board = pgn.board()
    game = Game.from_board(board)
    yield game
    for move in pgn.mainline_moves():
        board.push(move)
        if move:
            game.push(move.uci())
        else:
            game = Game.from_board(board)
        yield game


def comments(node: Any) -> list[str]:
    """A node has a list of them in python-chess 2, and a single one in 1.11."""
    return list(node.comments) if hasattr(node, "comments") else [node.comment]


def set_comments(node: Any, texts: Iterable[str]) -> None:
    kept = [text.strip() for text in texts if text.strip()]
    if hasattr(node, "comments"):
        node.comments = kept
    else:
        node.comment = " ".join(kept)
