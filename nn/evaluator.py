"""One network on one provider: what the search, the scorer and Python programs all use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle, islice
from typing import TYPE_CHECKING, Self, overload

from batchmate.board.game import Game
from batchmate.common.errors import ModelError, OptionError
from batchmate.nn.network import blaming, load_network
from batchmate.nn.providers.backend import Backend
from batchmate.nn.providers.choice import GPU_PROVIDERS, open_backend
from batchmate.nn.session import Session
from batchmate.nn.settings import check_settings

if TYPE_CHECKING:
    import chess

    from batchmate.nn.prediction import Prediction


class Evaluator:
    """Loads a network, and evaluates positions with it. A failure raises `BatchmateError`.

    `model` is an ONNX or Lc0 file, a CrazyAra folder, or None for the built-in network.
    `batch_size` 0 chooses one. `threads` is how many cores `evaluate` uses on the CPU, and
    `devices` are the numbers of the GPUs. `report` is given notices of one line, such as why a
    better provider was passed over.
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
        settings = check_settings(provider, precision, batch_size, devices)
        if threads < 1:
            raise OptionError(f"threads must be at least 1, got {threads}")
        self.network = load_network(model, batch_size)
        is_gpu = settings.provider in GPU_PROVIDERS
        with blaming(self.network.path, f"{settings.provider} cannot be used: " if is_gpu else ""):
            backend = open_backend(self.network, settings, report or (lambda notice: None))
        self.batch_size = backend.batch_size
        self._backend: Backend | None = backend
        self._modes, self._threads = backend.modes, threads
        self._workers: list[_Worker] = []
        self._workers_lock = threading.Lock()

    @property
    def provider(self) -> str:
        """This and `precision` follow a session that steps down after start-up."""
        return self._modes[-1].provider

    @property
    def precision(self) -> str:
        return self._modes[-1].precision

    def describe(self) -> list[str]:
        return [
            *self.network.describe(),
            f"provider: {self.provider}, precision: {self.precision}",
            f"batch size: {self.batch_size}",
            *self._modes[-1].details,
        ]

    def sessions(self, threads: int) -> list[Session]:
        """New sessions, each for a thread of its own: `threads` on the CPU, or two for each GPU."""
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
        with self._workers_lock:
            if not self._workers:
                self._workers = [_Worker(session) for session in self.sessions(self._threads)]
            workers = self._workers
        pending: deque[Future[list[Prediction]]] = deque()
        try:
            for worker in cycle(workers):
                if chunk := list(islice(games, self.batch_size)):
                    pending.append(worker.submit(chunk))
                elif not pending:
                    return
                if not chunk or len(pending) > 2 * len(workers):
                    with blaming(self.network.path):
                        predictions = pending.popleft().result()
                    yield from predictions
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Let go of the network. Sessions that were handed out work on until they are dropped."""
        with self._workers_lock:
            workers, self._workers, self._backend = self._workers, [], None
        for worker in workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Worker:
    """A session with the thread that it needs. The caller's thread stays free to notice Ctrl-C."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1, "batchmate-evaluate")
        self._warmed_up = self._thread.submit(session.warm_up)

    def submit(self, games: list[Game]) -> "Future[list[Prediction]]":
        from batchmate.nn.prediction import predict  # The engine starts without python-chess.

        def work() -> "list[Prediction]":
            self._warmed_up.result()
            return predict(self._session, games)

        return self._thread.submit(work)

    def close(self) -> None:
        self._thread.shutdown()
