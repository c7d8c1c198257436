"""The WebGPU provider, for any vendor's card.

Its plugin has one context for the process, and crashes if two threads use that at once. So every
call into it takes a turn, even the freeing of a runtime.
"""

import contextlib
import functools
import os
import threading
import weakref
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.nn.network import Network, cause
from batchmate.nn.providers import adapters
from batchmate.nn.providers.adapters import Adapter
from batchmate.nn.providers.gpu import GpuProvider, UnavailableError, options_for_size
from batchmate.nn.providers.runtime import Mode, Runtime, open_runtime
from batchmate.nn.session import Session
from batchmate.nn.settings import ProviderRequest

NAME = "WebGpuExecutionProvider"

_turn = threading.Lock()
_unused_runtimes: list[Runtime] = []  # They wait here for a turn in which to be freed.
_adapters_used: list[Adapter] = []


class _SharedRuntime:
    """Sessions take turns anyway, so they share one copy of the weights for each size."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = weakref.proxy(runtime)
        weakref.finalize(self, _free, [runtime]).atexit = False


def _free(held: list[Runtime]) -> None:
    """It may run on the thread that keeps the clock, which must not wait for a device."""
    _unused_runtimes.append(held.pop())
    if _turn.acquire(blocking=False):
        _unused_runtimes.clear()
        _turn.release()


class WebGpu(GpuProvider[Adapter]):
    name = "webgpu"

    def __init__(self, network: Network, request: ProviderRequest) -> None:
        super().__init__(network, request)
        self._runtimes = weakref.WeakValueDictionary[tuple[str, int], _SharedRuntime]()

    def find_devices(self) -> list[Adapter]:
        is_named = self.request.provider == self.name
        kinds = {each.device.type for each in _plugin_devices()}
        if not is_named and onnxruntime.OrtHardwareDeviceType.GPU not in kinds:
            raise UnavailableError("the system lists no GPU")  # Listing adapters is slow.
        adapter = adapters.choose_adapter(self.request.devices, is_named=is_named)
        if _adapters_used and _adapters_used[0] != adapter:
            raise UnavailableError(f"this process has begun on {_adapters_used[0]}; restart it")
        return [adapter]

    def open_session(self, device: Adapter, mode: Mode, sizes: Sequence[int]) -> Session:
        runtimes = {size: self._runtime(device, mode.precision, size) for size in sizes}
        return WebGpuSession(self, runtimes)

    def _runtime(self, adapter: Adapter, precision: str, size: int) -> _SharedRuntime:
        if shared := self._runtimes.get((precision, size)):
            return shared
        graph, options = self.graph(precision), options_for_size(size)
        with _turn:
            _unused_runtimes.clear()
            options.add_provider_for_devices(_plugin_devices()[:1], adapters.steer_to(adapter))
            with contextlib.nullcontext() if _adapters_used else _stderr_discarded():
                shared = _SharedRuntime(open_runtime(graph, [(NAME, {})], options))
            _adapters_used[:] = [adapter]
        self._runtimes[precision, size] = shared
        return shared


class WebGpuSession(Session):
    def __init__(self, provider: WebGpu, runtimes: dict[int, _SharedRuntime]) -> None:
        super().__init__(provider.form.new_batch(max(runtimes)))
        self._path, self._outputs = provider.network.path, list(provider.network.encoding.outputs)
        self._sizes, self._runtimes = sorted(runtimes), runtimes
        for size in self._sizes:
            self._run(size)  # A first run compiles the shaders.

    def run(self) -> None:
        if self.batch.size:
            self._run(self._sizes[bisect_left(self._sizes, self.batch.size)])

    def _run(self, size: int) -> None:
        self.batch.prepare(size)
        inputs = self.batch.tensors(size)
        outputs = [inputs.pop(name) for name in self._outputs]
        try:
            # Bound buffers would be copied with the GIL held. This copies them without it.
            with _turn:
                results = self._runtimes[size].runtime.run(self._outputs, inputs)
        except Exception as error:
            raise ModelError(f"{self._path}: {cause(error, self._path)}") from None
        for output, result in zip(outputs, results, strict=True):
            np.copyto(output, result)


@contextlib.contextmanager
def _stderr_discarded() -> Iterator[None]:
    """The plugin prints remarks on an adapter's limits as it opens it, which no setting stops."""
    stderr = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@functools.cache
def _plugin_devices() -> list[Any]:
    """The system's GPUs, or else its CPU. Any of them will do, as `adapters` explains."""
    try:
        import onnxruntime_ep_webgpu
    except ImportError:
        raise UnavailableError("WebGPU's plugin is not installed", adapters.INSTALL) from None
    # Without the switch it offers no device where a container hides the system's list of them.
    switch = adapters.SOFTWARE_SWITCH
    setting, os.environ[switch] = os.environ.get(switch, "0"), "1"
    try:
        library = onnxruntime_ep_webgpu.get_library_path()
        onnxruntime.register_execution_provider_library("batchmate_webgpu", library)
    except Exception as error:
        raise UnavailableError(
            f"WebGPU's plugin does not load: {error}", adapters.INSTALL
        ) from None
    finally:
        os.environ[switch] = setting
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
