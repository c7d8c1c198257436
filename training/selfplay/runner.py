"""A process's networks, and the threads that play games with them."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from batchmate.common.cores import usable_cores
from batchmate.common.errors import JobError
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.families.custom.function import FunctionNetwork
from batchmate.nn.network import Network, load_network
from batchmate.nn.settings import check_request
from batchmate.search.batcher import (
    BatchUsage,
    GameCoroutine,
    Result,
    SearchQueue,
    play_games,
)
from batchmate.training.selfplay.settings import Hardware

LEAST_PARALLEL = 64
LEAVES_PER_GAME = 2  # that a batch can count on, even from young trees
PATIENCE = 0.2  # seconds


class NetworkSpec(NamedTuple):
    """A network as a worker is told of it."""

    path: Path | None  # None is the worker's own built-in network
    digest: str
    suits_a_gpu: bool
    function: Network | None = None  # in place of a path; it stays in its own process

    @classmethod
    def of(cls, network: Network, *, built_in: bool) -> "NetworkSpec":
        if isinstance(network, FunctionNetwork):
            return cls(None, network.digest, False, network)
        path = None if built_in else network.path.absolute()
        return cls(path, network.digest, network.suits_a_gpu)

    @classmethod
    def at(cls, path: Path | None) -> "NetworkSpec":
        return cls.of(load_network(path), built_in=path is None)


class GameRunner:
    """Each thread has a session of every network."""

    def __init__(self, models: Sequence[NetworkSpec], hardware: Hardware) -> None:
        self.evaluators = [_open(model, hardware) for model in models]
        self.usage = BatchUsage()
        self._hardware = hardware

    def play(
        self,
        numbers: Sequence[int],
        play_game: Callable[[int, Sequence[SearchQueue]], GameCoroutine[Result]],
    ) -> Generator[Result | None, None, None]:
        """Yield each game's result as it ends, and None whenever there is a wait.

        `play_game` is given a game's number and a queue for each network. Closing the generator
        abandons the games in progress.
        """
        sessions = [each.sessions(self._hardware.threads) for each in self.evaluators]
        threads = list(zip(*sessions, strict=False))
        parallel = math.ceil(min(self._parallel(len(threads)), len(numbers)) / len(threads))
        unplayed = iter(numbers)  # The iterator of a range or a list is safe to share.
        results: queue.SimpleQueue[Result | BaseException | None] = queue.SimpleQueue()
        stop = threading.Event()

        def serve(queues: Sequence[SearchQueue]) -> None:
            try:
                games = (play_game(number, queues) for number in unplayed)
                play_games(queues, games, parallel, results.put, stop)
                results.put(None)
            except BaseException as error:
                results.put(error)

        with contextlib.ExitStack() as stack:
            for own_sessions in threads:
                queues = [SearchQueue(session) for session in own_sessions]
                own_sessions[0].submit(partial(serve, queues))
                for each in queues:
                    stack.callback(self.usage.add, each.usage)
                stack.callback(own_sessions[0].close)
                stack.callback(stop.set)
            yield from _collect(results, len(threads))

    def _parallel(self, threads: int) -> int:
        slots = threads * sum(each.batch_size for each in self.evaluators)
        return self._hardware.parallel or max(LEAST_PARALLEL, slots // LEAVES_PER_GAME)


def _open(model: NetworkSpec, hardware: Hardware) -> Evaluator:
    request = check_request(
        hardware.provider, hardware.precision, hardware.batch_size, hardware.devices
    )
    # All of a machine's workers would share its GPU, so that has to beat all of their cores.
    cores = usable_cores() if hardware.cluster else hardware.threads * (hardware.workers or 1)
    network = model.function or load_network(model.path, hardware.batch_size)
    evaluator = Evaluator.for_job(network, replace(request, cores=cores), None)
    if evaluator.network.digest != model.digest:
        raise JobError(f"{evaluator.network.path} is not the network that this run began with")
    return evaluator


def _collect(
    results: "queue.SimpleQueue[Result | BaseException | None]", threads: int
) -> Generator[Result | None, None, None]:
    """A thread puts None when it is done."""
    while threads:
        try:
            result = results.get(timeout=PATIENCE)
        except queue.Empty:
            yield None
            continue
        if isinstance(result, BaseException):
            raise result
        threads -= result is None
        yield result
