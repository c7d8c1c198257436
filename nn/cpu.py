"""The CPU provider. Each thread runs its own batch on one core, and all share the weights."""

from collections.abc import Hashable
from typing import Any

import onnxruntime

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn import slots
from batchmate.nn.network import Network
from batchmate.nn.session import Session

MAX_BINDINGS = 2048


def open_on_cpu(network: Network) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = not network.encoding.varying_shapes
    try:
        return onnxruntime.InferenceSession(
            network.source, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise ModelError(f"{network.path}: {' '.join(str(error).split())}") from None


class CpuSession(Session):
    def __init__(self, network: Network, runtime: Any, capacity: int) -> None:
        super().__init__(network.new_batch(capacity))
        self._network, self._runtime = network, runtime
        self._bindings: dict[Hashable, Any] = {}

    def warm_up(self) -> None:
        slots.clear(self.batch)
        slots.add_game(self.batch, Game())
        self.run()
        slots.clear(self.batch)

    def run(self) -> None:
        rows = self.batch.size
        if not rows:
            return
        key = self.batch.prepare(rows)
        try:
            self._runtime.run_with_iobinding(self._bindings.get(key) or self._bind(key, rows))
        except Exception as error:
            raise ModelError(f"{self._network.path}: {' '.join(str(error).split())}") from None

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
