"""The network, workers and tree that the options call for, reloaded only when those change."""

import threading
from collections.abc import Callable
from typing import Any

from batchmate.common.cores import usable_cores
from batchmate.common.errors import BatchmateError, ModelError, OptionError
from batchmate.engine.options import Options
from batchmate.engine.workers import CLOSING_WAIT, Workers
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.session import Session
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search

NETWORK_OPTIONS = ("WeightsFile", "Provider", "Precision", "Devices", "BatchSize")


def open_sessions(evaluator: Evaluator, threads: int) -> list[Session]:
    """Threads past the cores would only wait for each other, and hold up `bestmove`."""
    return evaluator.sessions(min(threads, usable_cores()))


class Equipment:
    """`update` either succeeds, or leaves everything as it was."""

    def __init__(self, options: Options, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self.settings: dict[str, Any] = {}
        self.evaluator: Evaluator
        self.workers: Workers
        self.search: Search
        self.parameters: dict[str, float]
        self._renewal: threading.Thread | None = None
        self.update(options)

    def update(self, options: Options) -> None:
        chosen = options.chosen_parameters()
        settings = {name: options[name] for name in (*NETWORK_OPTIONS, "Threads", "Hash")}
        changed = {name for name, value in settings.items() if self.settings.get(name) != value}
        new_network = not changed.isdisjoint(NETWORK_OPTIONS)
        evaluator = self._load(options) if new_network else self.evaluator
        network, on_cpu = evaluator.network, evaluator.provider == "cpu"
        parameters = choose_parameters(network.family, network.metadata, chosen, on_cpu=on_cpu)
        score_curve = network.score_curve
        if not changed and parameters == self.parameters:
            return
        try:
            search = Search(options["Hash"], parameters)
        except MemoryError:
            raise OptionError(f"there is no room for a Hash of {options['Hash']} MB") from None
        if new_network or ("Threads" in changed and evaluator.provider == "cpu"):
            workers = Workers(open_sessions(evaluator, options["Threads"]))
            if self.settings:
                self.workers.close()
            self.workers = workers
        if new_network:
            if self.settings:
                self.evaluator.close()
            for line in evaluator.describe():
                self._notify(line)
        self.evaluator, self.search, self.score_curve = evaluator, search, score_curve
        self.settings, self.parameters = settings, parameters

    def renew_sessions(self) -> None:
        """After an error or a stall. It may be slow or hang, so it is kept off the clock."""
        if not (self._renewal and self._renewal.is_alive()):
            self._notify("a batch failed or stalled, so new sessions are being opened")
            arguments = self.evaluator, self.workers, self.settings
            self._renewal = threading.Thread(target=self._renew, args=arguments, daemon=True)
            self._renewal.start()

    def _renew(self, evaluator: Evaluator, workers: Workers, settings: dict[str, Any]) -> None:
        def attempt(source: Callable[[], Evaluator]) -> bool:
            try:
                successor = source()
                workers.replace(open_sessions(successor, settings["Threads"]))
            except BatchmateError as error:
                self._notify(f"error: {error}")
                return False
            if self.evaluator is evaluator:  # The options may have named another meanwhile.
                self.evaluator = successor
            return True

        # Some CUDA errors last as long as the process does.
        may_step_down = settings["Provider"] == "auto" and evaluator.provider != "cpu"
        if not attempt(lambda: evaluator) and may_step_down:
            self._notify("going on with provider: cpu")
            attempt(lambda: Evaluator(settings["WeightsFile"] or None, provider="cpu"))

    def _load(self, options: Options) -> Evaluator:
        evaluator = Evaluator(
            options["WeightsFile"] or None,
            provider=options["Provider"],
            precision=options["Precision"],
            batch_size=options["BatchSize"],
            devices=options["Devices"],
            report=self._notify,
        )
        network = evaluator.network
        try:
            choose_parameters(network.family, network.metadata, {})
        except ValueError as error:
            raise ModelError(f"{network.path}: bad metadata: {error}") from error
        return evaluator

    def close(self) -> None:
        self.search.halt()
        if self._renewal:
            self._renewal.join(CLOSING_WAIT)
        self.workers.close()
        self.evaluator.close()
