"""How fast a network runs on a GPU and on the CPU. Each figure is measured once, and remembered."""

import platform
from collections.abc import Callable
from typing import Any

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.evaluate_games import batch_seconds
from batchmate.nn.network import Network
from batchmate.nn.providers.cpu import open_cpu
from batchmate.nn.providers.gpu import GpuProvider, UnavailableError
from batchmate.nn.providers.runtime import Mode
from batchmate.nn.settings import ProviderRequest

TRIAL_SIZES = {"play": (16, 32, 64, 128, 256, 512), "bulk": (16, 32, 64, 128, 256, 512, 1024)}
# In play two batches are in flight, and a move should not wait long for either.
MAX_BATCH_SECONDS = {"play": 0.02, "bulk": 0.2}
LEAST_GAIN = 1.1  # A larger batch searches worse, so doubling it has to bring this much more speed.
LEAST_LEAD_OVER_CPU = {"play": 1.5, "bulk": 1.1}  # for the same reason, and against noise
UNMEASURED_SIZE = 32
TRIAL_SECONDS = 0.05
TURN_SECONDS = 60


class Speeds:
    def __init__(self, network: Network, request: ProviderRequest) -> None:
        self._network, self._request = network, request
        self._known: dict[str, float] = {}
        self.were_lacking = False  # whether one was wanted while nothing could be measured

    def best_batch_size(self, provider: GpuProvider[Any], mode: Mode) -> int:
        sizes, longest = TRIAL_SIZES[self._request.job], MAX_BATCH_SECONDS[self._request.job]
        best_size, best_rate = sizes[0], 0.0
        for size in sizes:
            try:
                rate = self._gpu_rate(provider, mode._replace(batch_size=size))
            except UnavailableError:
                return max(best_size, UNMEASURED_SIZE)
            except ModelError as error:
                if provider.is_out_of_memory(str(error)):
                    break
                raise
            if rate < LEAST_GAIN * best_rate or size / rate > longest:
                break
            best_size, best_rate = size, rate
        return best_size

    def require_faster_than_cpu(self, provider: GpuProvider[Any], mode: Mode) -> None:
        """Raises UnavailableError."""
        gpu = self._gpu_rate(provider, mode) * len(provider.devices)
        cpu = self._cpu_rate() * self._request.cores
        if gpu < LEAST_LEAD_OVER_CPU[self._request.job] * cpu:
            raise UnavailableError(
                f"it measured {gpu:.0f} positions a second, against the CPU's {cpu:.0f}"
            )

    def forget(self) -> None:
        cache.forget(self._entry)

    def _gpu_rate(self, provider: GpuProvider[Any], mode: Mode) -> float:
        def measure() -> float:
            session = provider.open_session(device, mode, [mode.batch_size])
            return mode.batch_size / batch_seconds(session, mode.batch_size, TRIAL_SECONDS)

        device = provider.devices[0]
        return self._rate(f"{mode} on {device.name}", measure)

    def _cpu_rate(self) -> float:
        def measure() -> float:
            (session,) = open_cpu(self._network, request, lambda notice: None).sessions(1)
            size = session.batch.capacity
            return size / batch_seconds(session, size, 4 * TRIAL_SECONDS)

        request = self._request
        return self._rate(str(Mode("cpu", request.precision, request.batch_size)), measure)

    @property
    def _entry(self) -> str:
        # Machines may share a home folder.
        return cache.key(self._network.digest, platform.node(), "speeds")

    def _rate(self, name: str, measure: Callable[[], float]) -> float:
        """What was measured while another process was measuring serves this start alone."""
        self._known |= cache.recall(self._entry) or {}
        if name in self._known:
            return self._known[name]
        if not self._request.may_measure:
            self.were_lacking = True
            raise UnavailableError("its speed is not known yet, and the clock is running")
        with cache.turn(cache.key(platform.node()), TURN_SECONDS) as is_alone:
            stored = cache.recall(self._entry) or {}
            rate = self._known[name] = stored.get(name) or measure()
            if is_alone:
                cache.remember(self._entry, stored | {name: rate})
        return rate
