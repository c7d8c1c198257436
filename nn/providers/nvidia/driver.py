"""NVIDIA's driver, through ctypes: the cards that it has, and copies to and from them.

ONNX Runtime's own copies hold the GIL and go through unpinned memory. These do neither.
"""

import ctypes
import functools
import sys
import weakref
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p, pointer
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from batchmate.common.errors import ModelError

CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, and _MINOR
NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING


@dataclass(frozen=True)
class Card:
    index: int
    name: str
    capability: tuple[int, int]

    def __str__(self) -> str:
        return f"{self.index}: {self.name}"


@functools.cache
def _library() -> Any:
    name = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise ModelError(f"no NVIDIA driver is installed ({name} was not found)") from None


def _call(function: str, *arguments: object) -> None:
    library = _library()
    if status := getattr(library, function)(*arguments):
        text = c_char_p()
        library.cuGetErrorString(status, pointer(text))
        reason = text.value.decode() if text.value else f"error {status}"
        raise ModelError(f"NVIDIA's driver failed in {function}: {reason}")


def _get(kind: type[Any], function: str, *arguments: object) -> Any:
    """Call a function that writes its result through its first argument."""
    result = kind()
    _call(function, pointer(result), *arguments)
    return result.value


def cuda_version() -> tuple[int, int]:
    """The newest CUDA that the driver can run."""
    version: int = _get(c_int, "cuDriverGetVersion")
    return version // 1000, version % 1000 // 10


def all_cards() -> list[Card]:
    _call("cuInit", c_uint(0))
    return [_card(index) for index in range(_get(c_int, "cuDeviceGetCount"))]


def find_cards(devices: Sequence[int]) -> list[Card]:
    cards = all_cards()
    for index in devices:
        if index >= len(cards):
            known = ", ".join(map(str, cards)) or "none"
            raise ModelError(f"there is no device {index}; the cards are {known}")
    return [cards[index] for index in devices]


def _card(index: int) -> Card:
    device = _get(c_int, "cuDeviceGet", index)
    name = ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), device)
    major, minor = (
        _get(c_int, "cuDeviceGetAttribute", key, device) for key in CAPABILITY_ATTRIBUTES
    )
    return Card(index, name.value.decode(errors="replace"), (major, minor))


class Stream:
    """A queue of copies, and the card's memory that they use. That is freed with this object."""

    def __init__(self, card: Card) -> None:
        self.place = ("cuda", card.index)  # as ONNX Runtime's bindings name it
        device = _get(c_int, "cuDeviceGet", card.index)
        # The primary context is the one that ONNX Runtime uses, so addresses mean the same to both.
        self._context = c_void_p(_get(c_void_p, "cuDevicePrimaryCtxRetain", device))
        self.activate()
        self._handle = c_void_p(_get(c_void_p, "cuStreamCreate", c_uint(NON_BLOCKING)))
        self._held: list[tuple[str, object]] = [("cuStreamDestroy_v2", self._handle)]
        weakref.finalize(self, _release, _library(), self._context, self._held).atexit = False

    def activate(self) -> None:
        """Direct the calling thread to this card."""
        _call("cuCtxSetCurrent", self._context)

    def mirror(self, array: NDArray[Any]) -> int:
        """Pin the array, and return the address of as much room on the card."""
        address: int = _get(c_uint64, "cuMemAlloc_v2", c_size_t(array.nbytes))
        self._held.append(("cuMemFree_v2", c_uint64(address)))
        host = array.ctypes.data_as(c_void_p)  # This keeps the array alive.
        # Where pinning is refused, copies are only slower.
        if not _library().cuMemHostRegister_v2(host, c_size_t(array.nbytes), c_uint(0)):
            self._held.append(("cuMemHostUnregister", host))
        return address

    def upload(self, device: int, host: int, length: int) -> None:
        _call(
            "cuMemcpyHtoDAsync_v2", c_uint64(device), c_void_p(host), c_size_t(length), self._handle
        )

    def download(self, device: int, host: int, length: int) -> None:
        _call(
            "cuMemcpyDtoHAsync_v2", c_void_p(host), c_uint64(device), c_size_t(length), self._handle
        )

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._handle)


def _release(library: Any, context: c_void_p, held: list[tuple[str, object]]) -> None:
    """Any thread may get here, so it is left with the card that it had. Failures have no cure."""
    library.cuCtxPushCurrent_v2(context)
    for function, resource in reversed(held):
        getattr(library, function)(resource)
    library.cuCtxPopCurrent_v2(pointer(c_void_p()))
