"""Ranks the root's moves with Syzygy tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import chess
import chess.syzygy

from batchmate.board.game import Game
from batchmate.engine.report import Variation

WIN, CURSED_WIN, DRAW = 2, 1, 0  # a cursed win takes too long for the 50-move rule
WIN_CENTIPAWNS = 20000
MAX_TABLE_PIECES = 7


@dataclass(frozen=True)
class Verdict:
    outcome: int  # from -WIN to WIN
    plies: int = 0  # to the next capture, pawn move or mate

    @property
    def rank(self) -> tuple[int, int]:
        """Lower is better. Always taking the shortest way is what converts every win."""
        return -self.outcome, self.plies if self.outcome > 0 else -self.plies

    def correct(self, variation: Variation) -> Variation:
        if abs(self.outcome) != WIN:
            return Variation(variation.pv, 0, (0, 1000, 0))
        if self.outcome == WIN:
            return replace(variation, centipawns=WIN_CENTIPAWNS - self.plies, wdl=(1000, 0, 0))
        return replace(variation, centipawns=self.plies - WIN_CENTIPAWNS, wdl=(0, 0, 1000))


class Tablebases:
    def __init__(self, folders: Iterable[str], notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._tables = chess.syzygy.Tablebase()
        for folder in folders:
            try:
                if not self._tables.add_directory(folder):
                    notify(f"SyzygyPath: no tables in {folder}")
            except (OSError, ValueError) as error:
                notify(f"SyzygyPath: cannot read {folder}: {getattr(error, 'strerror', error)}")

    def close(self) -> None:
        self._tables.close()

    def judge(
        self, game: Game, moves: Iterable[str], out_of_time: Callable[[], bool]
    ) -> dict[str, Verdict]:
        """A verdict for every move, or for none."""
        if game.piece_count > MAX_TABLE_PIECES or game.can_castle:
            return {}
        board, verdicts = game.to_board(), {}
        try:
            for move in moves:
                if out_of_time():
                    return {}
                board.push(chess.Move.from_uci(move))
                verdicts[move] = self._judge_last_move(board)
                board.pop()
        except chess.syzygy.MissingTableError:
            return {}
        except Exception as error:  # python-chess reads a damaged table until something breaks.
            self._notify(f"SyzygyPath: a table for this position is damaged: {error}")
            return {}
        return verdicts

    def _judge_last_move(self, board: chess.Board) -> Verdict:
        if board.is_checkmate():
            return Verdict(WIN)
        if board.is_insufficient_material() or board.is_repetition(3):
            return Verdict(DRAW)
        outcome = -self._tables.probe_wdl(board)
        if outcome == DRAW or (outcome > 0 and board.can_claim_threefold_repetition()):
            return Verdict(DRAW)
        if board.halfmove_clock == 0:
            return Verdict(outcome, 1)
        # Without DTZ files, the search chooses among the moves that keep the result.
        to_zeroing = abs(self._tables.get_dtz(board, 1) or 1)
        if board.halfmove_clock + to_zeroing > 100:
            outcome = CURSED_WIN if outcome > 0 else -CURSED_WIN
        return Verdict(outcome, 1 + to_zeroing)


def best_moves(verdicts: dict[str, Verdict], at_least: int) -> list[str]:
    """The `at_least` best moves, and any that are as good."""
    ranks = sorted(verdict.rank for verdict in verdicts.values())
    worst = ranks[min(at_least, len(ranks)) - 1]
    return [move for move, verdict in verdicts.items() if verdict.rank <= worst]
