"""A batch in flight on a card, in buffers that never move."""

import gc
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from batchmate.common.errors import ModelError
from batchmate.nn.encoding import slots
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Runtime
from batchmate.nn.providers.nvidia.driver import Card, Stream
from batchmate.nn.session import Session

SMALLEST_PADDED_SIZE = 4
STALL_SECONDS = 30
WARM_UP_RUNS = 3  # The CUDA provider captures its graph after two ordinary runs.


def padded_sizes(network: Network, batch_size: int) -> list[int]:
    """The few sizes that are really run. The small ones serve the root and young trees."""
    if network.fixed_batch_size:
        return [batch_size]
    smaller = (batch_size // 16, batch_size // 4)
    return [*(size for size in smaller if size >= SMALLEST_PADDED_SIZE), batch_size]


class StallError(ModelError):
    """Opening other runtimes would not help."""


class CaptureGate:
    """CUDA calls from any other thread spoil the capture of a graph, so that happens alone."""

    def __init__(self) -> None:
        self._turn = threading.Lock()  # held by a capture from the time that it starts to wait
        self._idle = threading.Condition()
        self._users = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._turn, self._idle:
            self._users += 1
        try:
            yield
        finally:
            with self._idle:
                self._users -= 1
                self._idle.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._turn:
            with self._idle:
                if not self._idle.wait_for(lambda: not self._users, STALL_SECONDS):
                    raise StallError("an earlier batch on the GPU has not come back")
            yield


GATE = CaptureGate()


class _Buffer(NamedTuple):
    device: int
    host: int
    row_bytes: int


class Recipe(NamedTuple):
    sizes: Sequence[int]  # ascending
    open_runtime: Callable[[int], Runtime]
    prove: Callable[[Session], None]


class GpuSession(Session):
    """Each padded size has a runtime of its own.

    cuDNN plans a convolution anew whenever its shape changes, and TensorRT keeps just one graph.
    """

    def __init__(self, network: Network, card: Card, recipe: Recipe) -> None:
        super().__init__(network.new_batch(recipe.sizes[-1]))
        self._network = network
        with GATE.shared():
            self._stream = Stream(card)
            self._buffers = {
                name: _Buffer(self._stream.mirror(array), array.ctypes.data, array.strides[0])
                for name, array in self.batch.tensors(self.batch.capacity).items()
            }
        outputs = network.encoding.outputs
        self._outputs = [self._buffers[name] for name in outputs]
        self._inputs = [buffer for name, buffer in self._buffers.items() if name not in outputs]
        self._open(recipe)

    def _open(self, recipe: Recipe) -> None:
        self._sizes, self._prove = recipe.sizes, recipe.prove
        self._warm_thread: int | None = None
        with GATE.shared():
            self._runners = [self._bind(recipe.open_runtime(size), size) for size in recipe.sizes]

    def reopen(self, recipe: Recipe) -> None:
        """Change the runtimes but not the batch, which runs in parts if they are smaller."""
        with GATE.shared():
            self._runners = []
            gc.collect()  # The old ones must give their memory back first.
        self._open(recipe)

    def _bind(self, runtime: Runtime, size: int) -> tuple[Any, Any]:
        binding = runtime.io_binding()
        for name, array in self.batch.tensors(size).items():
            is_output = name in self._network.encoding.outputs
            bind = binding.bind_output if is_output else binding.bind_input
            bind(name, *self._stream.place, array.dtype, array.shape, self._buffers[name].device)
        return runtime, binding

    def warm_up(self) -> None:
        slots.clear(self.batch)
        with GATE.alone():
            for size in self._sizes:
                for _ in range(WARM_UP_RUNS):
                    self._run(0, size)
        self._warm_thread = threading.get_ident()
        self._prove(self)

    def run(self) -> None:
        if self._warm_thread != threading.get_ident():
            raise RuntimeError("a session runs on the thread that warmed it up")
        rows, largest = self.batch.size, self._sizes[-1]
        for first in range(0, rows, largest):
            with GATE.shared():
                self._run(first, min(largest, rows - first))

    def _run(self, first: int, rows: int) -> None:
        """Only `rows` are copied. On the card, the padding is whatever an earlier batch left."""
        index = bisect_left(self._sizes, rows)
        runtime, binding = self._runners[index]
        stream = self._stream
        self.batch.prepare(max(self.batch.size, self._sizes[index]))
        try:
            stream.activate()
            for device, host, row_bytes in self._inputs:
                stream.upload(device, host + first * row_bytes, rows * row_bytes)
            stream.wait()  # ONNX Runtime computes on a stream of its own, and waits for that one.
            runtime.run_with_iobinding(binding)
            for device, host, row_bytes in self._outputs:
                stream.download(device, host + first * row_bytes, rows * row_bytes)
            stream.wait()
        except Exception as error:
            path = self._network.path
            raise ModelError(f"{path}: {cause(error, path)}") from None
