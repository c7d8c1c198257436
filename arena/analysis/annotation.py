"""A reviewed game as PGN. The author's comments, marks and variations stay."""

import re
from itertools import pairwise

import chess.pgn
from chess.engine import Cp, Mate, PovScore

from batchmate.arena.analysis.games import comments, set_comments
from batchmate.arena.analysis.review import MARKS, Mark, Review, ReviewStep, shown_moves
from batchmate.board.formats.pgn_writer import export_game

MOVE_ASSESSMENTS = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
NAMES = {mark.name.capitalize(): mark for mark in MARKS}
AS_MARKED = ", as marked"  # by the author, whose mark must outlast the verdict
EARLIER_VERDICT = re.compile(rf" ?({'|'.join(NAMES)})({AS_MARKED})? \(-\d+%\)\. \S+ was better\.")


def annotate(review: Review, annotator: str) -> str:
    """Changes the review's game."""
    pgn = review.pgn
    board = pgn.board()
    for node, (step, after) in zip(pgn.mainline(), pairwise(review.steps), strict=True):
        _remove_earlier_verdict(node)
        node.set_eval(_score(after))
        if step.mark:
            _add_verdict(node, board, step, step.mark)
        board.push(node.move)
    pgn.headers.setdefault("Annotator", annotator)
    for name, color in (("White", chess.WHITE), ("Black", chess.BLACK)):
        if (accuracy := review.side(color)["accuracy"]) is not None:
            pgn.headers[f"{name}Accuracy"] = str(accuracy)
    return export_game(pgn)


def _score(step: ReviewStep) -> PovScore | None:
    """None for checkmate, whose `#0` names no winner."""
    line = step.value
    if line.mate == 0:
        return None
    return PovScore(Mate(line.mate) if line.mate else Cp(line.centipawns), step.white_to_move)


def _remove_earlier_verdict(node: chess.pgn.ChildNode) -> None:
    if earlier := EARLIER_VERDICT.search(" ".join(comments(node))):
        if not earlier[2]:
            node.nags.discard(NAMES[earlier[1]].nag)
        set_comments(node, [EARLIER_VERDICT.sub("", text) for text in comments(node)])


def _add_verdict(
    node: chess.pgn.ChildNode, board: chess.Board, step: ReviewStep, mark: Mark
) -> None:
    better = [chess.Move.from_uci(move) for move in shown_moves(step.value)]
    name = mark.name.capitalize() + (AS_MARKED if mark.nag in node.nags else "")
    verdict = f"{name} (-{step.loss:.0%}). {board.san(better[0])} was better."
    set_comments(node, [*comments(node), verdict])
    if not node.nags & MOVE_ASSESSMENTS:  # A move has one of them at most.
        node.nags.add(mark.nag)
    if not node.parent.has_variation(better[0]):
        node.parent.add_line(better)
