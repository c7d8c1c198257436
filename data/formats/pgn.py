"""Making chunks of the main lines in a PGN file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import chess.pgn

from batchmate.board.game import Game
from batchmate.common.errors import DataError
from batchmate.common.pgn_text import GameText, LongGameError, check_text, split_games
from batchmate.data.binpack.chunks import Chunk, DamageError, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.source import Source
from batchmate.data.formats.pgn_scores import CENTIPAWNS, score_after_move, score_before_move

CHUNK_ENTRIES = 8192  # PGN is slow to read, and a reader stops only between chunks.
WHITE_RESULTS = {"1-0": 1, "1/2-1/2": 0, "0-1": -1}


def pgn_chunks(source: Source) -> Iterator[Chunk]:
    """Damage costs a game here, not a chunk."""
    encoder, notes = Encoder(), Notes(CENTIPAWNS, {"pgn": source.path.name})
    for game in _split_games(source):
        try:
            _add_game(game, encoder, source)
        except (ValueError, DataError) as error:
            reason = f"game {source.tally['games']}: {error}"
            source.skip(DamageError(source.path, source.index, game.offset, reason), game.size)
        if encoder.entries >= CHUNK_ENTRIES:
            yield from (source.chunk(payload, game.offset, notes) for payload in encoder.finish())
            encoder = Encoder()
    if not source.tally["games"]:
        reason = "there is no game here, in PGN that is UTF-8 or Latin-1"
        source.skip(DamageError(source.path, 0, 0, reason), source.stream.offset)
    yield from (source.chunk(payload, source.stream.offset, notes) for payload in encoder.finish())


def _split_games(source: Source) -> Iterator[GameText]:
    try:
        yield from split_games(io.BufferedReader(source.stream))
    except LongGameError as error:
        raise DamageError(source.path, source.index, error.offset, str(error)) from None


@dataclass
class Turn:
    game: Game  # from the start or the last null move, with the later moves too
    index: int
    move: str
    white_moves: bool
    comment_before: str
    comment_after: str = ""

    def score(self) -> int | None:
        own = score_before_move(self.comment_after)
        if own is not None:
            return own
        return score_after_move(self.comment_before, white_to_move=self.white_moves)


class MainLine(chess.pgn.BaseVisitor["MainLine"]):
    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.turns: list[Turn] = []
        self.ending: str | None = None  # the result written after the moves
        self._last: Turn | None = None  # None after a null move
        self._comment = ""

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        last, self._last = self._last, None
        if move:
            game = last.game if last else Game.from_board(board.copy(stack=False))
            game.push(move.uci())
            self._last = Turn(
                game, last.index + 1 if last else 0, move.uci(), board.turn, self._comment
            )
            self.turns.append(self._last)
        self._comment = ""

    def visit_comment(self, comment: str | list[str]) -> None:
        self._comment += " " + "".join(comment)  # python-chess 2 may give a list.
        if self._last:
            self._last.comment_after = self._comment

    def visit_result(self, result: str) -> None:
        self.ending = result

    def result(self) -> "MainLine":
        return self


def _add_game(game: GameText, encoder: Encoder, source: Source) -> None:
    source.tally["games"] += 1
    check_text(game)
    line = chess.pgn.read_game(io.StringIO(game.text), Visitor=MainLine) or MainLine()
    tagged = line.tags.get("Result", "*")
    if game.is_last and line.tags and not line.ending:
        raise DataError("the file is cut short: the game does not end with its result")
    if len({tagged, line.ending} & WHITE_RESULTS.keys()) > 1:
        raise DataError(f"the Result tag says {tagged}, but the moves end with {line.ending}")
    white_result = WHITE_RESULTS.get(tagged, WHITE_RESULTS.get(line.ending or "*"))
    source.tally["unfinished_games"] += white_result is None
    for turn in line.turns:
        score = turn.score()
        result = (white_result or 0) * (1 if turn.white_moves else -1)
        stored = source.missing_score if score is None else score
        if encoder.add(turn.game, turn.move, stored, result, turn.index):
            source.tally["unscored_entries"] += score is None
