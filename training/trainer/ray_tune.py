"""Running a grid's trials on Ray Tune."""

import io
import os
import shutil
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ray import tune

from batchmate.cluster.connection import RETRIES, WorkerResources, require_shared
from batchmate.common.errors import BatchmateError

Figures = dict[str, Any]

# Each trial keeps its own logs, and Ctrl-C is ours to answer.
os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_DISABLE_SIGINT_HANDLER="1")


class TrialCounter(tune.Callback):
    def __init__(self, report: Callable[[int], object]) -> None:
        self._report = report

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._report(sum(each is trial or each.is_finished() for each in trials))

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune saves its callbacks, for a way of resuming that we do not use."""
        return tune.Callback, ()


def run_trials(
    work: Callable[[int], Figures],
    count: int,
    needs: WorkerResources,
    workers: int | None,
    scratch: Path,
    progress: Callable[[int], object],
) -> list[Figures]:
    """Return `work(number)` for each number below `count`, or {"error": why} where that fails.

    A trial whose worker dies is run again. `scratch` is a folder that all can see, and is deleted.
    """
    if not workers:
        needs.require_room()
    scratch = scratch.absolute()
    scratch.mkdir(exist_ok=True)

    def trial(config: dict[str, int]) -> None:
        try:
            require_shared([scratch])
            figures = work(config["number"])
        except (BatchmateError, OSError, MemoryError) as error:
            figures = {"error": str(error) or "out of memory"}
        tune.report({"figures": figures})

    try:
        with redirect_stdout(io.StringIO()):
            results: Any = tune.Tuner(
                tune.with_resources(trial, needs.resources()),
                param_space={"number": tune.grid_search(range(count))},
                tune_config=tune.TuneConfig(max_concurrent_trials=workers, reuse_actors=True),
                run_config=tune.RunConfig(
                    name="grid",
                    storage_path=str(scratch),
                    failure_config=tune.FailureConfig(max_failures=RETRIES),
                    callbacks=[TrialCounter(progress)],
                    verbose=0,
                ),
            ).fit()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    found = [{"error": "its worker failed again and again"}] * count
    for result in results:
        if result.metrics and "figures" in result.metrics:
            found[result.config["number"]] = result.metrics["figures"]
    return found
