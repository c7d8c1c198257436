"""The network, workers and tree that the options call for, reloaded only when those change."""

import math
import os
from collections.abc import Callable
from typing import Any

from batchmate.common.errors import ModelError, OptionError
from batchmate.engine.options import Options
from batchmate.engine.workers import Workers
from batchmate.nn.evaluator import Evaluator
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search

NETWORK_OPTIONS = ("WeightsFile", "Provider", "Precision", "Devices", "BatchSize")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Equipment:
    """`update` either succeeds, or leaves everything as it was."""

    def __init__(self, options: Options, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self.settings: dict[str, Any] = {}
        self.evaluator: Evaluator
        self.workers: Workers
        self.search: Search
        self.parameters: dict[str, float]
        self.update(options)

    def update(self, options: Options) -> None:
        chosen = options.chosen_parameters()
        settings = {name: options[name] for name in (*NETWORK_OPTIONS, "Threads", "Hash")}
        changed = {name for name, value in settings.items() if self.settings.get(name) != value}
        new_network = not changed.isdisjoint(NETWORK_OPTIONS)
        evaluator = self._load(options) if new_network else self.evaluator
        parameters = choose_parameters(evaluator.network.family, evaluator.network.metadata, chosen)
        if not changed and parameters == self.parameters:
            return
        try:
            search = Search(options["Hash"], parameters)
        except MemoryError:
            raise OptionError(f"there is no room for a Hash of {options['Hash']} MB") from None
        if new_network or "Threads" in changed:
            # Threads past the cores would only wait for each other, and hold up `bestmove`.
            workers = Workers(evaluator.sessions(min(options["Threads"], usable_cores())))
            if self.settings:
                self.workers.close()
            self.workers = workers
        if new_network:
            if self.settings:
                self.evaluator.close()
            for line in evaluator.describe():
                self._notify(line)
        self.evaluator, self.search = evaluator, search
        self.settings, self.parameters = settings, parameters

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
            if not 0 < float(network.metadata.get("score_scale", 1)) < math.inf:
                raise ValueError("score_scale must be above 0")
        except ValueError as error:
            raise ModelError(f"{network.path}: bad metadata: {error}") from error
        return evaluator

    @property
    def score_scale(self) -> float | None:
        return float(self.evaluator.network.metadata.get("score_scale", 0)) or None

    def close(self) -> None:
        self.search.halt()
        self.workers.close()
        self.evaluator.close()
