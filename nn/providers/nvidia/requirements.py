"""Whether this machine has what CUDA or TensorRT needs, and what to install if it has not."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.nn.providers import adapters
from batchmate.nn.providers.gpu import UnavailableError
from batchmate.nn.providers.nvidia import driver, libraries
from batchmate.nn.providers.nvidia.driver import Card

TURING = (7, 5)  # the oldest cards that CUDA 13, cuDNN 9.11 and TensorRT 10.5 support
OLD_CUDNN_PACKAGE = "nvidia-cudnn-cu12<9.11"


class Wheel(NamedTuple):
    """A release of `onnxruntime-gpu`. The kernels were read out of its files."""

    release: str
    cuda: int
    packages: tuple[str, ...]
    tensorrt_package: str
    kernels: dict[str, tuple[int, ...]]  # by system: compute capabilities, times ten
    ptx: dict[str, int]  # by system: from this one on, the driver compiles kernels itself

    def has_kernels_for(self, card: Card) -> bool:
        """A kernel runs on the later cards of its own major version too."""
        capability = 10 * card.capability[0] + card.capability[1]
        return capability >= self.ptx.get(sys.platform, capability + 1) or any(
            kernel // 10 == capability // 10 and kernel <= capability
            for kernel in self.kernels.get(sys.platform, ())
        )


# The first holds the packages of the extras `cuda` and `tensorrt`.
WHEELS = (
    Wheel(
        "1.32",
        13,
        ("onnxruntime-gpu[cuda,cudnn]>=1.32,<1.33", "cuda-bindings>=13.0.3,<14"),
        "tensorrt-cu13-libs>=10.14,<11",
        kernels={"linux": (75, 80, 86, 89, 90, 120), "win32": (75, 80, 86, 89, 120)},
        ptx={"win32": 120},
    ),
    Wheel(
        "1.26",
        12,
        ("onnxruntime-gpu[cuda,cudnn]==1.26.0", "cuda-bindings>=12.9.4,<13"),
        "tensorrt-cu12-libs>=10.9,<11",
        kernels={"linux": (60, 70, 75, 80, 86, 90), "win32": (52, 61, 75, 86, 89)},
        ptx={"linux": 90, "win32": 90},
    ),
)


def ready_cards(provider: str, numbers: Sequence[int]) -> list[Card]:
    """Load the provider's libraries and return the cards, or raise UnavailableError."""
    try:
        known = driver.all_cards()
    except driver.NoBindingsError as error:
        raise UnavailableError(error.lack, f'pip install ".[{provider}]"') from None
    if missing := [number for number in numbers or (0,) if number >= len(known)]:
        listed = ", ".join(map(str, known)) or "none"
        raise UnavailableError(f"there is no device {missing[0]}; the cards are {listed}")
    cards = [known[number] for number in numbers or (0,)]
    if provider == "tensorrt" and _has_old_card(cards):
        raise UnavailableError("it needs a card from the RTX 20 or GTX 16 series on")
    if driver.cuda_version() < (12, 0):
        raise UnavailableError("NVIDIA's driver is too old for CUDA 12; update it")
    try:
        libraries.load_libraries(provider, _check_installed_wheel(cards))
    except ModelError as error:
        raise UnavailableError(str(error), install_command(provider, cards)) from None
    return cards


def install_command(provider: str, cards: Sequence[Card]) -> str:
    """For those cards. With none, for a recent card and driver."""
    suitable = [
        wheel
        for wheel in WHEELS
        if all(map(wheel.has_kernels_for, cards))
        and (not cards or wheel.cuda <= driver.cuda_version()[0])
    ]
    if not suitable:
        return f"{adapters.INSTALL}, and use that provider"
    # One that is installed already needs only its libraries.
    wheel = min(suitable, key=lambda wheel: wheel.cuda != libraries.cuda_major())
    packages = list(wheel.packages)
    if _has_old_card(cards):
        packages.append(OLD_CUDNN_PACKAGE)
    elif provider == "tensorrt":
        packages.append(wheel.tensorrt_package)
    command = "pip install " + " ".join(f'"{package}"' for package in packages)
    if libraries.cuda_major():
        return command
    # The two builds share their files, so removing one damages the other.
    return f"pip uninstall -y onnxruntime onnxruntime-gpu && {command}"


def _check_installed_wheel(cards: Sequence[Card]) -> int:
    """Return its CUDA. A release that is not in the table is left to the self-check."""
    cuda, version = libraries.cuda_major(), onnxruntime.__version__
    if cuda is None:
        raise ModelError("this ONNX Runtime is built for the CPU alone")
    if cuda > driver.cuda_version()[0] or (cuda > 12 and _has_old_card(cards)):
        raise ModelError(f"the card or its driver is too old for CUDA {cuda}")
    for wheel in (wheel for wheel in WHEELS if version.startswith(f"{wheel.release}.")):
        if lacking := [card.name for card in cards if not wheel.has_kernels_for(card)]:
            raise ModelError(f"ONNX Runtime {version} has no kernels for the {lacking[0]}")
    return cuda


def _has_old_card(cards: Sequence[Card]) -> bool:
    return any(card.capability < TURING for card in cards)
