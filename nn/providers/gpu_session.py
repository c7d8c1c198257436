"""A batch in flight on a card, in buffers that never move."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from batchmate.common.errors import ModelError
from batchmate.nn import slots
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Runtime
from batchmate.nn.providers.driver import Card, Stream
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
                    raise ModelError("an earlier batch on the GPU has not come back")
            yield


GATE = CaptureGate()


class _Buffer(NamedTuple):
    device: int
    host: int
    row_bytes: int


class GpuSession(Session):
    """Each padded size has a runtime of its own.

    cuDNN plans a convolution anew whenever its shape changes, and TensorRT keeps just one graph.
    """

    def __init__(
        self,
        network: Network,
        card: Card,
        sizes: Sequence[int],
        open_runtime: Callable[[int], Runtime],
        prove: Callable[["GpuSession"], None],
    ) -> None:
        super().__init__(network.new_batch(sizes[-1]))
        self.sizes = sizes
        self._network, self._prove = network, prove
        self._warm_thread: int | None = None
        with GATE.shared():
            self._stream = Stream(card)
            buffers = {
                name: _Buffer(self._stream.mirror(array), array.ctypes.data, array.strides[0])
                for name, array in self.batch.tensors(self.batch.capacity).items()
            }
            self._runners = [self._bind(open_runtime(size), size, buffers) for size in sizes]
        self._outputs = [buffers.pop(name) for name in network.encoding.outputs]
        self._inputs = list(buffers.values())

    def _bind(self, runtime: Runtime, size: int, buffers: dict[str, _Buffer]) -> tuple[Any, Any]:
        binding = runtime.io_binding()
        for name, array in self.batch.tensors(size).items():
            is_output = name in self._network.encoding.outputs
            bind = binding.bind_output if is_output else binding.bind_input
            bind(name, *self._stream.place, array.dtype, array.shape, buffers[name].device)
        return runtime, binding

    def warm_up(self) -> None:
        slots.clear(self.batch)
        with GATE.alone():
            for size in self.sizes:
                for _ in range(WARM_UP_RUNS):
                    self._run(size)
        self._warm_thread = threading.get_ident()
        self._prove(self)

    def run(self) -> None:
        if self._warm_thread != threading.get_ident():
            raise RuntimeError("a session runs on the thread that warmed it up")
        if self.batch.size:
            with GATE.shared():
                self._run(self.batch.size)

    def _run(self, rows: int) -> None:
        """Only `rows` are copied. On the card, the padding is whatever an earlier batch left."""
        index = bisect_left(self.sizes, rows)
        runtime, binding = self._runners[index]
        stream = self._stream
        self.batch.prepare(self.sizes[index])
        try:
            stream.activate()
            for device, host, row_bytes in self._inputs:
                stream.upload(device, host, rows * row_bytes)
            stream.wait()  # ONNX Runtime computes on a stream of its own, and waits for that one.
            runtime.run_with_iobinding(binding)
            for device, host, row_bytes in self._outputs:
                stream.download(device, host, rows * row_bytes)
            stream.wait()
        except Exception as error:
            path = self._network.path
            raise ModelError(f"{path}: {cause(error, path)}") from None
