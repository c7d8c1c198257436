"""A session on the CPU. Each thread runs its own batch on one core, and all share the weights."""

import tempfile
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import onnxruntime

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.encoding import slots
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.runtime import ProviderList, Runtime, open_runtime, session_options
from batchmate.nn.session import Session

CPU: ProviderList = [("CPUExecutionProvider", {})]
MAX_BINDINGS = 2048


class CpuSession(Session):
    def __init__(self, network: Network, runtime: Runtime, capacity: int) -> None:
        super().__init__(network.new_batch(capacity))
        self._network, self._runtime = network, runtime
        self._least_rows = network.fixed_batch_size or 0
        self._bindings: dict[Hashable, Any] = {}

    def try_out(self) -> None:
        """A graph that loads may still fail to run."""
        slots.add_game(self.batch, Game())
        self.run()
        slots.clear(self.batch)

    def run(self) -> None:
        batch = self.batch
        if not batch.size:
            return
        rows = self._least_rows or batch.size
        key = batch.prepare(rows)
        try:
            self._runtime.run_with_iobinding(self._bindings.get(key) or self._bind(key, rows))
        except Exception as error:
            path = self._network.path
            raise ModelError(f"{path}: {cause(error, path)}") from None

    def _bind(self, key: Hashable, rows: int) -> Any:
        if len(self._bindings) == MAX_BINDINGS:
            self._bindings.clear()
        binding = self._runtime.io_binding()
        for name, array in self.batch.tensors(rows).items():
            is_output = name in self._network.encoding.outputs
            bind = binding.bind_output if is_output else binding.bind_input
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        self._bindings[key] = binding
        return binding


def open_cpu_runtime(network: Network, source: Path | bytes) -> Runtime:
    options = session_options()
    # A plan of memory is kept for every shape ever seen.
    options.enable_mem_pattern = not network.encoding.varying_shapes
    return open_runtime(source, CPU, options)


def open_cpu_session(network: Network, source: Path | bytes | None = None) -> CpuSession:
    """One session by itself, on the network's own model or on one derived from it."""
    runtime = open_cpu_runtime(network, source or network.source)
    return CpuSession(network, runtime, network.cpu_batch_size)


def simplified(network: Network) -> bytes:
    """The model with constants and batch normalisation folded in, still in standard operators."""
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "simplified.onnx")
        options.optimized_model_filepath = str(path)
        open_runtime(network.source, CPU, options)
        return path.read_bytes()
