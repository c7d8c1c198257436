"""What a GPU provider has to do, and the graph and the batch sizes that all of them run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.network import Network
from batchmate.nn.providers.runtime import Mode, Report, session_options
from batchmate.nn.session import Session
from batchmate.nn.settings import ProviderRequest

SMALLEST_PADDED_SIZE = 4
QUICK_DEVICE_RATE = 100_000  # positions a second
BATCH_AXIS = "N"
FORM_VERSION = 1


class UnavailableError(ModelError):
    """Nothing has failed: the provider is not installed, has no device, or does not suit."""

    def __init__(self, lack: str, command: str | None = None) -> None:
        super().__init__(f"{lack}; to mend that: {command}" if command else lack)
        self.lack, self.command = lack, command


class Device(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def has_fast_fp16(self) -> bool: ...


AnyDevice = TypeVar("AnyDevice", bound=Device)


class GpuProvider(ABC, Generic[AnyDevice]):
    name: ClassVar[str]

    def __init__(self, network: Network, request: ProviderRequest) -> None:
        form = network.encoding.gpu_form
        if form is None:
            raise UnavailableError(f"{network.family} networks run on the CPU alone")
        if "int8" in (request.precision, network.signature.precision) and form.precision_varies:
            raise UnavailableError("int8 runs on the CPU alone")
        self.network, self.request, self.form = network, request, form
        # The process's own logger warns of harmless things at every start.
        onnxruntime.set_default_logger_severity(3)
        self.devices = self.find_devices()

    @abstractmethod
    def find_devices(self) -> Sequence[AnyDevice]:
        """Those that the request names, ready for use. Raises UnavailableError."""

    @abstractmethod
    def open_session(self, device: AnyDevice, mode: Mode, sizes: Sequence[int]) -> Session:
        """A warm session for the calling thread. It pads its batches to the ascending `sizes`."""

    def modes(self) -> list[Mode]:
        """The fastest first."""
        precisions = [self.request.precision]
        if not self.form.precision_varies:
            precisions = ["fp32"]
        elif self.request.precision == "auto":
            is_fast = all(device.has_fast_fp16 for device in self.devices)
            precisions = ["fp16", "fp32"] if is_fast else ["fp32"]
        batch_size = self.network.fixed_batch_size or self.request.batch_size
        return [Mode(self.name, precision, batch_size) for precision in precisions]

    def prepare(self, mode: Mode, report: Report) -> None:
        """Do what must be done once, before any session in that mode."""

    def discard_prepared(self) -> None:
        """Undo `prepare`, for every mode."""

    def stand_in(self) -> "GpuProvider[Any]":
        """The provider on which a batch size is chosen for this one."""
        return self

    def explain(self, failure: str) -> str:
        """The cause, out of all that ONNX Runtime said."""
        return failure

    def is_out_of_memory(self, failure: str) -> bool:
        return "out of memory" in failure.lower().replace("_", " ")

    def modes_after(self, failed: Mode, failure: str, later: list[Mode]) -> list[Mode]:
        """What is still worth trying."""
        can_shrink = failed.batch_size > 1 and not self.network.fixed_batch_size
        if can_shrink and self.is_out_of_memory(failure):
            return [failed._replace(batch_size=failed.batch_size // 2), *later]
        return later

    def graph(self, precision: str) -> Path | bytes:
        def make() -> bytes:
            from batchmate.nn.onnx.gpu_graph import gpu_graph  # `onnx` is slow to import.

            rows = self.network.fixed_batch_size or BATCH_AXIS
            return gpu_graph(self.network.source, self.form, precision, rows).SerializeToString()

        name = cache.key(self.network.digest, "gpu", precision, FORM_VERSION)
        return cache.cached_model(name, make)


def batches_in_flight(batch_size: int, seconds: float) -> int:
    """On each device. With two, one is gathered while the other runs.

    A quick device is done before that, and a third lets two cores gather for it. It is not worth
    its memory and its collisions elsewhere, nor with small batches, whose cost is in the calls.
    """
    return 3 if batch_size >= 128 and batch_size / seconds > QUICK_DEVICE_RATE else 2


def padded_sizes(network: Network, batch_size: int) -> list[int]:
    """The few sizes that are really run. The small ones serve the root and young trees."""
    smaller = () if network.fixed_batch_size else (batch_size // 16, batch_size // 4)
    return [*(size for size in smaller if size >= SMALLEST_PADDED_SIZE), batch_size]


def options_for_size(size: int) -> Any:
    """With the shape known, the nodes that would compute shapes on the CPU fold away."""
    options = session_options()
    options.add_free_dimension_override_by_name(BATCH_AXIS, size)
    return options
