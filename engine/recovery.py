"""The ladder for a failure in play: new sessions on the same device, or else on the CPU."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import TypeVar

from batchmate.common.errors import explain
from batchmate.engine.workers import Workers
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.session import SessionThread

# After this many seconds the CPU plays, until the device has new sessions, if it ever has.
DEVICE_PATIENCE = 1.0

Result = TypeVar("Result")


def recover(evaluator: Evaluator, workers: Workers, notify: Callable[[str], None]) -> Future[None]:
    """It works in the background, as a device may hang. The future is done when play can go on."""

    def take_on(opening: Future[list[SessionThread]]) -> None:
        try:
            workers.replace(opening.result())
        except Exception as error:
            notify(f"error: {explain(error)}")

    def open_on_cpu() -> list[SessionThread]:
        request = replace(evaluator.request, provider="cpu", precision="auto", batch_size=0)
        return Evaluator.for_job(evaluator.network, request, None).sessions(request.cores)

    def climb_down() -> None:
        on_device = _in_background(lambda: evaluator.sessions(evaluator.request.cores))
        is_gpu = evaluator.provider != "cpu"
        wait([on_device], DEVICE_PATIENCE if is_gpu else None)
        if is_gpu and (not on_device.done() or on_device.exception()):
            notify("going on with provider: cpu")
            take_on(_in_background(open_on_cpu))
        on_device.add_done_callback(take_on)

    notify("a batch failed or stalled, so new sessions are being opened")
    return _in_background(climb_down)


def _in_background(function: Callable[[], Result]) -> Future[Result]:
    """An executor's thread would hold up exit."""

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    future: Future[Result] = Future()
    threading.Thread(target=run, daemon=True).start()
    return future
