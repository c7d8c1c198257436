"""One network on one provider: what the search, the scorer and Python programs all use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Self, overload

from batchmate.board.game import Game
from batchmate.common.cores import usable_cores
from batchmate.common.errors import ModelError, OptionError
from batchmate.nn.network import Network, blaming, load_network
from batchmate.nn.providers.runtime import Backend, Report
from batchmate.nn.providers.start_up import start
from batchmate.nn.session import SessionPool, SessionThread
from batchmate.nn.settings import GPU_PROVIDERS, ProviderRequest, check_request

if TYPE_CHECKING:
    import chess

    from batchmate.nn.prediction import Prediction


class Evaluator:
    """Loads a network, and evaluates positions with it. A failure raises `BatchmateError`.

    `model` is an ONNX or Lc0 file, a CrazyAra folder, or None for the built-in network.
    `batch_size` 0 chooses one. `threads` is how many cores `evaluate` uses on the CPU, and
    `devices` are the numbers of the GPUs. `report` is given notices of one line, such as that a
    provider has failed.
    """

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
        request = check_request(provider, precision, batch_size, devices)
        if threads < 1:
            raise OptionError(f"threads must be at least 1, got {threads}")
        self._start(load_network(model, batch_size), replace(request, cores=threads), report)

    @classmethod
    def for_job(cls, network: Network, request: ProviderRequest, report: Report | None) -> Self:
        evaluator = cls.__new__(cls)
        evaluator._start(network, request, report)
        return evaluator

    def _start(self, network: Network, request: ProviderRequest, report: Report | None) -> None:
        request = replace(request, cores=min(request.cores, usable_cores()))
        is_gpu = request.provider in GPU_PROVIDERS
        with blaming(network.path, f"{request.provider} cannot be used: " if is_gpu else ""):
            backend = start(network, request, report or (lambda notice: None))
        self.network, self.request = network, request
        self.provider, self.precision, self.batch_size, _ = backend.mode
        self.is_provisional, self._details = backend.is_provisional, backend.details
        self._backend: Backend | None = backend
        self._pool: SessionPool | None = None
        self._pool_lock = threading.Lock()

    @property
    def summary(self) -> str:
        name = self.network.path.name
        return f"network: {name}, provider: {self.provider}, precision: {self.precision}"

    def describe(self) -> list[str]:
        return [*self.network.describe(), f"batch size: {self.batch_size}", *self._details]

    def sessions(self, threads: int) -> list[SessionThread]:
        """New sessions, warm and proven: `threads` on the CPU, or two or three for each GPU."""
        with blaming(self.network.path):
            if self._backend is None:
                raise ModelError("the evaluator is closed")
            return self._backend.sessions(threads)

    @overload
    def evaluate(self, boards: "chess.Board | Game") -> "Prediction": ...
    @overload
    def evaluate(self, boards: "Iterable[chess.Board | Game]") -> "list[Prediction]": ...
    def evaluate(
        self, boards: "chess.Board | Game | Iterable[chess.Board | Game]"
    ) -> "Prediction | list[Prediction]":
        """The network's output for a board, or for each of several. Their moves are the history."""
        if isinstance(boards, str):
            raise TypeError("evaluate takes a chess.Board or several, not text")
        if not isinstance(boards, Iterable):
            return self.evaluate([boards])[0]
        games = (board if isinstance(board, Game) else Game.from_board(board) for board in boards)
        return list(self._predict(games))

    def _predict(self, games: Iterator[Game]) -> "Iterator[Prediction]":
        """It runs on the sessions' threads, so the caller's stays free to notice Ctrl-C."""
        from batchmate.nn.prediction import predict  # The engine starts without python-chess.

        with self._pool_lock:
            pool = self._pool = self._pool or SessionPool(self.sessions(self.request.cores))
        pending: deque[Future[list[Prediction]]] = deque()
        try:
            while (chunk := list(islice(games, self.batch_size))) or pending:
                if chunk:
                    pending.append(pool.submit(partial(predict, games=chunk)))
                if not chunk or len(pending) > 2 * len(pool.sessions):
                    with blaming(self.network.path):
                        predictions = pending.popleft().result()
                    yield from predictions
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Let go of the network. Sessions that were handed out work on until they are dropped."""
        with self._pool_lock:
            pool, self._pool, self._backend = self._pool, None, None
        if pool:
            pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
