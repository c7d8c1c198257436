"""NVIDIA's driver, through `cuda-bindings`: the cards that it has, and copies to and from them.

ONNX Runtime's own copies hold the GIL and go through unpinned memory. These do neither.
"""

import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from batchmate.common.errors import ModelError
from batchmate.nn.providers.gpu import UnavailableError

VOLTA = (7, 0)  # Most earlier cards are far slower in fp16 than in fp32.


class NoBindingsError(UnavailableError):
    """Nothing can be told of the cards without them."""


@dataclass(frozen=True)
class Card:
    index: int
    name: str
    capability: tuple[int, int]

    @property
    def has_fast_fp16(self) -> bool:
        return self.capability >= VOLTA

    def __str__(self) -> str:
        return f"{self.index}: {self.name}"


@functools.cache
def _driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise NoBindingsError("NVIDIA's packages are not installed") from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise UnavailableError("no NVIDIA driver is installed") from None
    if status:
        raise UnavailableError(f"NVIDIA's driver has no card to offer ({status.name})")
    return driver


def _call(function: str, *arguments: object) -> Any:
    status, *results = getattr(_driver(), function)(*arguments)
    if status:
        raise ModelError(f"NVIDIA's driver failed in {function}: {status.name}")
    return results[0] if results else None


def cuda_version() -> tuple[int, int]:
    """The newest CUDA that the driver can run."""
    version: int = _call("cuDriverGetVersion")
    return version // 1000, version % 1000 // 10


def all_cards() -> list[Card]:
    return [_card(index) for index in range(_call("cuDeviceGetCount"))]


def _card(index: int) -> Card:
    device, keys = _call("cuDeviceGet", index), _driver().CUdevice_attribute
    name = _call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode(errors="replace")
    major = _call("cuDeviceGetAttribute", keys.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = _call("cuDeviceGetAttribute", keys.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return Card(index, name, (major, minor))


class Stream:
    """A queue of copies, and the card's memory that they use. That is freed with this object."""

    def __init__(self, card: Card) -> None:
        # The primary context is the one that ONNX Runtime uses, so addresses mean the same to both.
        self._context = _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", card.index))
        _call("cuCtxSetCurrent", self._context)
        driver = _driver()
        self._handle = _call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._releases: list[Callable[[], object]] = [
            functools.partial(driver.cuStreamDestroy, self._handle)
        ]
        weakref.finalize(self, _release, self._context, self._releases).atexit = False

    def mirror(self, array: NDArray[Any]) -> int:
        """Pin the array, and return the address of as much room on the card."""
        driver, address = _driver(), int(_call("cuMemAlloc", array.nbytes))
        self._releases.append(lambda: driver.cuMemFree(address))
        (refusal,) = driver.cuMemHostRegister(array.ctypes.data, array.nbytes, 0)
        if not refusal:  # Where pinning is refused, copies are only slower.
            self._releases.append(lambda: driver.cuMemHostUnregister(array.ctypes.data))
        return address

    def upload(self, device: int, host: int, length: int) -> None:
        _call("cuMemcpyHtoDAsync", device, host, length, self._handle)

    def download(self, device: int, host: int, length: int) -> None:
        _call("cuMemcpyDtoHAsync", host, device, length, self._handle)

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._handle)


def _release(context: object, releases: list[Callable[[], object]]) -> None:
    """Any thread may get here, so it is left with the card that it had. Failures have no cure."""
    _driver().cuCtxPushCurrent(context)
    for release in reversed(releases):
        release()
    _driver().cuCtxPopCurrent()
