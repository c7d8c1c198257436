"""Whether this machine has what a GPU provider needs, and what to install if it has not."""

from collections.abc import Sequence

from batchmate.common.errors import ModelError
from batchmate.nn.providers.nvidia import driver, libraries
from batchmate.nn.providers.nvidia.driver import Card

TURING = (7, 5)  # the oldest cards that CUDA 13, cuDNN 9.11 and TensorRT 10.5 support

# The packages of the extras `cuda` and `tensorrt`, and their like for CUDA 12.
RUNTIME_PACKAGES = {
    13: "onnxruntime-gpu[cuda,cudnn]>=1.27,<1.33",
    12: "onnxruntime-gpu[cuda,cudnn]==1.26.0",
}
TENSORRT_PACKAGES = {13: "tensorrt-cu13-libs>=10.14,<11", 12: "tensorrt-cu12-libs>=10.9,<11"}
OLD_CUDNN_PACKAGE = "nvidia-cudnn-cu12<9.11"


class NotInstalledError(ModelError):
    def __init__(self, lack: str, command: str) -> None:
        super().__init__(f"{lack}; to mend that: {command}")
        self.lack, self.command = lack, command


def ready_cards(provider: str, devices: Sequence[int]) -> list[Card]:
    """Load the provider's libraries and return the cards, or raise ModelError."""
    cards = driver.find_cards(devices or (0,))
    if provider == "tensorrt" and _has_old_card(cards):
        raise ModelError("it needs a card from the RTX 20 or GTX 16 series on")
    if driver.cuda_version() < (12, 0):
        raise ModelError("NVIDIA's driver is too old for CUDA 12; update it")
    cuda = libraries.cuda_major()
    try:
        if cuda is None:
            raise ModelError("this ONNX Runtime is built for the CPU alone")
        if cuda > _suitable_cuda(cards):
            raise ModelError(f"the card or its driver is too old for CUDA {cuda}")
        libraries.load_libraries(provider, cuda)
    except ModelError as error:
        raise NotInstalledError(str(error), install_command(provider, cards)) from None
    return cards


def install_command(provider: str, cards: Sequence[Card]) -> str:
    """For those cards. With none, for a recent card and driver."""
    cuda = min(_suitable_cuda(cards) if cards else 13, libraries.cuda_major() or 13)
    packages = [RUNTIME_PACKAGES[max(cuda, 12)]]
    if _has_old_card(cards):
        packages.append(OLD_CUDNN_PACKAGE)
    elif provider == "tensorrt":
        packages.append(TENSORRT_PACKAGES[max(cuda, 12)])
    command = "pip install " + " ".join(f'"{package}"' for package in packages)
    if libraries.cuda_major():
        return command
    # The two builds share their files, so removing one damages the other.
    return f"pip uninstall -y onnxruntime onnxruntime-gpu && {command}"


def _has_old_card(cards: Sequence[Card]) -> bool:
    return any(card.capability < TURING for card in cards)


def _suitable_cuda(cards: Sequence[Card]) -> int:
    return 12 if _has_old_card(cards) else driver.cuda_version()[0]
