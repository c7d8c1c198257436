"""A batch in flight on a card, in buffers that never move."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from batchmate.common.errors import ModelError
from batchmate.nn.families.family import GpuForm
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.gpu import UnavailableError
from batchmate.nn.providers.nvidia import driver
from batchmate.nn.providers.runtime import Runtime
from batchmate.nn.session import Session

STALL_SECONDS = 30
WARM_UP_RUNS = 3  # The CUDA provider captures its graph after two ordinary runs.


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
                    raise UnavailableError("an earlier batch on the GPU has not come back")
            yield


GATE = CaptureGate()


class _Buffer(NamedTuple):
    device: int
    host: int
    row_bytes: int


class CardSession(Session):
    """Each padded size has a runtime of its own.

    cuDNN plans a convolution anew whenever its shape changes, and TensorRT keeps just one graph.
    """

    needs_its_thread = True

    def __init__(
        self,
        network: Network,
        form: GpuForm,
        card: driver.Card,
        sizes: Sequence[int],
        open_runtime: Callable[[int], Runtime],
    ) -> None:
        super().__init__(form.new_batch(sizes[-1]))
        self._network, self._card, self._sizes = network, card, sizes
        with GATE.shared():
            self._stream = driver.Stream(card)
            self._buffers = {
                name: _Buffer(self._stream.mirror(array), array.ctypes.data, array.strides[0])
                for name, array in self.batch.tensors(self.batch.capacity).items()
            }
            self._runners = [self._bind(open_runtime(size), size) for size in sizes]
        outputs = network.encoding.outputs
        self._outputs = [self._buffers[name] for name in outputs]
        self._inputs = [buffer for name, buffer in self._buffers.items() if name not in outputs]
        with GATE.alone():
            for size in sizes:
                for _ in range(WARM_UP_RUNS):
                    self._run(size)

    def _bind(self, runtime: Runtime, size: int) -> tuple[Any, Any]:
        binding = runtime.io_binding()
        for name, array in self.batch.tensors(size).items():
            is_output = name in self._network.encoding.outputs
            bind = binding.bind_output if is_output else binding.bind_input
            address = self._buffers[name].device
            bind(name, "cuda", self._card.index, array.dtype, array.shape, address)
        return runtime, binding

    def run(self) -> None:
        if self.batch.size:
            with GATE.shared():
                self._run(self.batch.size)

    def _run(self, rows: int) -> None:
        """Only `rows` are copied. On the card, the padding is whatever an earlier batch left."""
        runtime, binding = self._runners[bisect_left(self._sizes, rows)]
        stream = self._stream
        self.batch.prepare(rows)
        try:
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
