"""Syzygy tables: they rank the root's moves, and settle positions inside the tree."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import chess
import chess.syzygy

from batchmate.board.game import Game
from batchmate.engine.report import Variation

WIN, CURSED_WIN, DRAW = 2, 1, 0  # a cursed win takes too long for the 50-move rule
WIN_CENTIPAWNS = 20000
MAX_TABLE_PIECES = 7
UNKNOWN_DISTANCE = 100
KEPT_RESULTS = 1 << 16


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
        self._notify, self._missed_dtz = notify, False
        self._tables = chess.syzygy.Tablebase()
        self.most_pieces = 0
        for folder in folders:
            try:
                for table in Path(folder).glob("K*vK*.rtbw"):
                    self.most_pieces = max(self.most_pieces, len(table.stem) - 1)
                if not self._tables.add_directory(folder):
                    notify(f"SyzygyPath: no tables in {folder}")
            except (OSError, ValueError) as error:
                notify(f"SyzygyPath: cannot read {folder}: {getattr(error, 'strerror', error)}")
        self._kept_result = functools.lru_cache(KEPT_RESULTS)(self._fresh_result)

    def close(self) -> None:
        self._tables.close()

    def probe(self, fens: Iterable[str]) -> list[int | None]:
        """The mover's results just after a capture or pawn move: 1, 0, -1, or None if unknown."""
        return [self._kept_result(fen.rsplit(" ", 2)[0]) for fen in fens]

    def _fresh_result(self, fen: str) -> int | None:
        try:
            outcome = self._tables.probe_wdl(chess.Board(fen))
        except Exception:  # The table is missing or damaged; `judge` names damage at the root.
            return None
        return (outcome == WIN) - (outcome == -WIN)

    def judge(
        self, game: Game, moves: Iterable[str], wanted: int, out_of_time: Callable[[], bool]
    ) -> dict[str, Verdict]:
        """A verdict for every move, or for none. Only the `wanted` best are sure of a distance."""
        if game.piece_count > MAX_TABLE_PIECES or game.can_castle:
            return {}
        board, verdicts = game.to_board(), {}
        try:
            for move in moves:
                if out_of_time():
                    return {}
                with after(board, move):
                    verdicts[move] = self._result(board)
            return verdicts | self._distances(board, verdicts, wanted, out_of_time)
        except chess.syzygy.MissingTableError:
            return {}
        except Exception as error:  # python-chess reads a damaged table until something breaks.
            self._notify(f"SyzygyPath: a table for this position is damaged: {error}")
            return {}

    def _result(self, board: chess.Board) -> Verdict:
        """Of the last move, from the WDL tables."""
        if board.is_checkmate():
            return Verdict(WIN)
        if board.is_insufficient_material() or board.is_repetition(3):
            return Verdict(DRAW)
        outcome = -self._tables.probe_wdl(board)
        if outcome == DRAW or (outcome > 0 and board.can_claim_threefold_repetition()):
            return Verdict(DRAW)
        return Verdict(outcome, UNKNOWN_DISTANCE if board.halfmove_clock else 1)

    def _distances(
        self,
        board: chess.Board,
        results: dict[str, Verdict],
        wanted: int,
        out_of_time: Callable[[], bool],
    ) -> dict[str, Verdict]:
        """A DTZ probe can take milliseconds, so this makes as few as it can."""
        outcomes = sorted((verdict.outcome for verdict in results.values()), reverse=True)
        worst = outcomes[min(wanted, len(outcomes)) - 1]
        unknown = [m for m, v in results.items() if v.outcome >= worst and v.plies > 1]
        quickest = min(verdict.rank for verdict in results.values())
        if not unknown or (wanted == 1 and quickest <= Verdict(WIN, 1).rank):
            return {}
        found = {}
        try:
            shortest = 0
            if wanted == 1 and worst == WIN:
                # A DTZ table holds one side's positions, and probing the other's tries each of its
                # moves. python-chess does not say which side that is, but the time taken does.
                shortest, seconds_here = self._timed_probe(board)
                with after(board, unknown[0]):
                    _, seconds_after = self._timed_probe(board)
                if seconds_after > seconds_here:
                    unknown = self._likely_first(board, unknown, shortest, out_of_time)
            for move in unknown:
                if out_of_time():
                    return {}  # The search chooses among the moves that keep the result.
                with after(board, move):
                    found[move] = self._distance(board, results[move].outcome)
                if found[move].outcome == WIN and found[move].plies <= shortest:
                    break
        except chess.syzygy.MissingTableError:
            if not self._missed_dtz:
                self._notify("SyzygyPath: without its DTZ (.rtbz) file, a win may not be converted")
            self._missed_dtz = True
            return {}
        return found

    def _timed_probe(self, board: chess.Board) -> tuple[int, float]:
        start = time.perf_counter()
        return self._tables.probe_dtz(board), time.perf_counter() - start

    def _likely_first(
        self, board: chess.Board, moves: list[str], shortest: int, out_of_time: Callable[[], bool]
    ) -> list[str]:
        """Bring a move that no reply can delay to the front. One reply rules most others out."""
        delayed: Counter[chess.Move] = Counter()
        for move in moves:
            if out_of_time():
                break
            with after(board, move):
                for reply in sorted(board.legal_moves, key=lambda reply: -delayed[reply]):
                    with after(board, reply.uci()):
                        if board.halfmove_clock and self._tables.probe_dtz(board) > shortest - 2:
                            delayed[reply] += 1
                            break
                else:
                    return sorted(moves, key=lambda other: other != move)
        return moves

    def _distance(self, board: chess.Board, outcome: int) -> Verdict:
        to_zeroing = abs(self._tables.probe_dtz(board))
        if board.halfmove_clock + to_zeroing > 100:
            outcome = CURSED_WIN if outcome > 0 else -CURSED_WIN
        return Verdict(outcome, 1 + to_zeroing)


@contextmanager
def after(board: chess.Board, move: str) -> Iterator[None]:
    board.push(chess.Move.from_uci(move))
    try:
        yield
    finally:
        board.pop()


def best_moves(verdicts: dict[str, Verdict], at_least: int) -> list[str]:
    """The `at_least` best moves, and any that are as good."""
    ranks = sorted(verdict.rank for verdict in verdicts.values())
    worst = ranks[min(at_least, len(ranks)) - 1]
    return [move for move, verdict in verdicts.items() if verdict.rank <= worst]
