"""What a user may ask of an evaluator. Importing this is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from batchmate.common.errors import OptionError

GPU_PROVIDERS = ("tensorrt", "cuda", "webgpu")  # in the order that `auto` tries them
PROVIDERS = ("auto", *GPU_PROVIDERS, "cpu")
PRECISIONS = ("auto", "fp32", "fp16", "int8")
MAX_BATCH_SIZE = 4096

# One search wants small batches that come back soon. Scoring and self-play want only throughput.
Job: TypeAlias = Literal["play", "bulk"]


@dataclass(frozen=True)
class ProviderRequest:
    provider: str = "auto"
    precision: str = "auto"
    batch_size: int = 0
    devices: tuple[int, ...] = ()
    cores: int = 1  # that the job would use on the CPU, which is what a GPU has to beat
    job: Job = "bulk"
    may_measure: bool = True  # False while a game's clock runs


def needs_a_gpu(provider: str, *, network_suits_one: bool) -> bool:
    return network_suits_one if provider.lower() == "auto" else provider.lower() != "cpu"


def check_request(
    provider: str, precision: str, batch_size: int, devices: Sequence[int]
) -> ProviderRequest:
    if not 0 <= batch_size <= MAX_BATCH_SIZE:
        raise OptionError(f"the batch size must be from 0 to {MAX_BATCH_SIZE}, got {batch_size}")
    if any(device < 0 for device in devices) or len(set(devices)) < len(devices):
        raise OptionError(f"devices must be different numbers from 0 up, got {list(devices)}")
    return ProviderRequest(
        _check_choice("provider", provider, PROVIDERS),
        _check_choice("precision", precision, PRECISIONS),
        batch_size,
        tuple(devices),
    )


def _check_choice(name: str, value: str, choices: Sequence[str]) -> str:
    if value.lower() not in choices:
        raise OptionError(f"the {name} must be one of {', '.join(choices)}, got {value!r}")
    return value.lower()
