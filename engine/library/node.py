"""`batchmate.Node`: a searched tree, to walk in python-chess's terms."""

from functools import cached_property

import chess

from batchmate.board.game import Game
from batchmate.engine.player import mate_rank
from batchmate.engine.report import Report
from batchmate.search.tree_copy import TreeCopy


class Node:
    """A move and the position after it. It is a copy, which no later search changes.

    `q`, from -1 to 1, is for the side that made the move, or at the root for the side to move.
    It is None for a move that was never tried.
    """

    def __init__(
        self, tree: TreeCopy | None, index: int | None, prior: float, before: Game, move: str | None
    ) -> None:
        self._tree, self._index, self._before, self._move = tree, index, before, move
        self.prior = prior
        untried = 0, None, 0.0, 0
        self.visits, self.q, self.draw, plies = (
            untried if not tree or index is None else tree.figures(index)
        )
        self.mate = ((plies + 1) // 2 if plies > 0 else plies // 2) or None

    @classmethod
    def root(cls, game: Game, report: Report, tree: TreeCopy | None) -> "Node":
        """There is no tree if the game is over."""
        root = cls(tree, 0, 1.0, game, None)
        searched = (chess.Move.from_uci(line.move) for line in report.lines)
        root.children = {move: root.children[move] for move in searched}
        best = report.variations[0]
        root.visits, root.mate = report.nodes, best.mate
        if root.q is None or best.mate is not None:
            win, root.draw, loss = (share / 1000 for share in best.wdl)
            root.q = win - loss
        else:
            root.q = -root.q  # The tree sees every node from the side that moved into it.
        return root

    @cached_property
    def children(self) -> dict[chess.Move, "Node"]:
        """Every legal move, the best first; none if the position was never evaluated."""
        if not self._tree or self._index is None:
            return {}
        if not (entries := self._tree.children(self._index)):
            return {}
        game = self._before.copy()
        if self._move:
            game.push(self._move)
        nodes = {
            chess.Move.from_uci(move): Node(self._tree, index, prior, game, move)
            for move, (index, prior) in zip(game.legal_moves(), entries, strict=True)
        }
        return dict(sorted(nodes.items(), key=lambda item: item[1]._rank()))

    def _rank(self) -> tuple[object, ...]:
        return mate_rank(self.mate or 0), -self.visits, -self.prior

    def __repr__(self) -> str:
        q = None if self.q is None else round(self.q, 3)
        return f"Node(visits={self.visits}, q={q}, prior={self.prior:.3f})"
