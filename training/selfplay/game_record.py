"""A finished game in the forms in which it is stored."""

import hashlib
from typing import Literal, NamedTuple

import chess

from batchmate.board.formats.pgn_writer import RESULTS, played_game, score_comment
from batchmate.board.game import Game
from batchmate.data.binpack.chunks import SKIP_SCORE
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.visits import pack_counts
from batchmate.data.scores import score_for
from batchmate.nn.score_curve import ScoreCurve
from batchmate.training.selfplay.games import MOVE_LIMIT, RESIGNATION, PlayedGame, mover

TERMINATIONS = {RESIGNATION: "adjudication", MOVE_LIMIT: "unterminated"}

# Nobody reached the threshold; a side resigned; or it played on, and lost or did not.
Resignation = Literal["", "resigned", "right", "wrong"]


class GameSummary(NamedTuple):
    """What a run's figures need of a game."""

    number: int
    digest: int  # of its start and its moves
    positions: int
    training_positions: int
    nodes: int
    result: int | None  # White's; None if the game was cut off
    resignation: Resignation


class GameRecord(NamedTuple):
    summary: GameSummary
    chains: bytes  # part of a binpack chunk
    visits: bytes  # of those entries
    pgn: str


def record_game(played: PlayedGame, name: str, curve: ScoreCurve) -> GameRecord:
    scores = [score_for(ply.best.q, ply.best.mate, curve) for ply in played.plies]
    game, encoder = played.opening.game(), Encoder(split=False)
    visits, training_positions = [], 0
    for ply, score in zip(played.plies, scores, strict=True):
        stored_score = score if ply.is_full else SKIP_SCORE
        if encoder.add(game, ply.best.move, stored_score, played.result * mover(game)):
            visits.append(pack_counts(counts_in_order(game, ply.visits)))
            training_positions += ply.is_full
        game.push(ply.played)
    moves = [*played.opening.moves, *(ply.played for ply in played.plies)]
    digest = hashlib.blake2b(" ".join([played.opening.fen, *moves]).encode(), digest_size=6)
    summary = GameSummary(
        played.number,
        int.from_bytes(digest.digest()),
        encoder.entries,
        training_positions,
        played.nodes,
        None if played.ending == MOVE_LIMIT else played.result,
        resignation(played),
    )
    pgn = write_pgn(played, name, scores)
    return GameRecord(summary, b"".join(encoder.finish()), b"".join(visits), pgn)


def counts_in_order(game: Game, visits: dict[str, int]) -> list[int]:
    """For the position as a binpack holds it, which is without Chess960's castling."""
    if not visits:
        return []
    if game.chess960 and game.can_castle:
        fields = game.fen().split()
        game = Game(" ".join([*fields[:2], "-", *fields[3:]]))
    return [visits.get(move, 0) for move in sorted(game.legal_moves())]


def resignation(played: PlayedGame) -> Resignation:
    if played.ending == RESIGNATION:
        return "resigned"
    # A game that was cut short proves nothing either way.
    if not played.resigner or played.ending == MOVE_LIMIT:
        return ""
    return "right" if played.result == -played.resigner else "wrong"


def write_pgn(played: PlayedGame, name: str, scores: list[int]) -> str:
    """It has no date, so that the same games give the same file."""
    tags = {
        "Event": "Batchmate self-play",
        "Round": str(played.number + 1),
        "White": name,
        "Black": name,
        "Result": "*" if played.ending == MOVE_LIMIT else RESULTS[played.result],
        "Termination": TERMINATIONS.get(played.ending, "normal"),
    }
    moves = [
        (ply.played, score_comment(score, ply.best.mate or None, ply.depth))
        for ply, score in zip(played.plies, scores, strict=True)
    ]
    start = chess.Board(played.opening.fen, chess960=played.opening.chess960)
    return played_game(start, tags, played.opening.moves, moves, played.ending)
