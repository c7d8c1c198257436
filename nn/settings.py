"""What a user may ask of an evaluator. Importing this is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass

from batchmate.common.errors import OptionError

PROVIDERS = ("auto", "tensorrt", "cuda", "cpu")
PRECISIONS = ("auto", "fp32", "fp16", "int8")
MAX_BATCH_SIZE = 4096


@dataclass(frozen=True)
class Settings:
    provider: str = "auto"
    precision: str = "auto"
    batch_size: int = 0
    devices: tuple[int, ...] = ()


def check_settings(
    provider: str, precision: str, batch_size: int, devices: Sequence[int]
) -> Settings:
    if not 0 <= batch_size <= MAX_BATCH_SIZE:
        raise OptionError(f"the batch size must be from 0 to {MAX_BATCH_SIZE}, got {batch_size}")
    if any(device < 0 for device in devices) or len(set(devices)) < len(devices):
        raise OptionError(f"devices must be different numbers from 0 up, got {list(devices)}")
    return Settings(
        _check_choice("provider", provider, PROVIDERS),
        _check_choice("precision", precision, PRECISIONS),
        batch_size,
        tuple(devices),
    )


def _check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    if value.lower() not in choices:
        raise OptionError(f"the {name} must be one of {', '.join(choices)}, got {value!r}")
    return value.lower()
