"""One network on one provider: what the search, the scorer and Python programs all use."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Self, overload

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.cpu import CpuSession, open_on_cpu
from batchmate.nn.network import load_network
from batchmate.nn.session import Session
from batchmate.nn.settings import check_settings

if TYPE_CHECKING:
    import chess

    from batchmate.nn.prediction import Prediction


class Evaluator:
    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        provider: str = "auto",
        precision: str = "auto",
        batch_size: int = 0,
        threads: int = 1,
        devices: Sequence[int] = (),
        report: Callable[[str], None] | None = None,
    ) -> None:
        settings = check_settings(provider, precision, batch_size, devices)
        if settings.provider not in ("auto", "cpu") or settings.precision not in ("auto", "fp32"):
            raise ModelError("only fp32 on the CPU is available")
        self.network = load_network(model, batch_size)
        self.provider, self.precision = "cpu", "fp32"
        self.batch_size = batch_size or self.network.encoding.cpu_batch_size
        self._runtime = open_on_cpu(self.network)

    def describe(self) -> list[str]:
        return [
            *self.network.describe(),
            f"provider: {self.provider}, precision: {self.precision}",
            f"batch size: {self.batch_size}",
        ]

    def sessions(self, threads: int) -> list[Session]:
        return [CpuSession(self.network, self._runtime, self.batch_size) for _ in range(threads)]

    @overload
    def evaluate(self, boards: "chess.Board | Game") -> "Prediction": ...
    @overload
    def evaluate(self, boards: "Iterable[chess.Board | Game]") -> "list[Prediction]": ...
    def evaluate(
        self, boards: "chess.Board | Game | Iterable[chess.Board | Game]"
    ) -> "Prediction | list[Prediction]":
        from batchmate.nn.prediction import predict

        if not isinstance(boards, Iterable):
            return self.evaluate([boards])[0]
        games = [board if isinstance(board, Game) else Game.from_board(board) for board in boards]
        session = self.sessions(1)[0]
        results = []
        for start in range(0, len(games), self.batch_size):
            for result in predict(session, games[start : start + self.batch_size]):
                if result is None:
                    raise ModelError(f"{self.network.path}: its output is not a number")
                results.append(result)
        return results

    def close(self) -> None:
        self._runtime = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
