"""What every provider gives, and the one place where ONNX Runtime's sessions are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.network import Network
from batchmate.nn.session import SessionThread

Report: TypeAlias = Callable[[str], None]
Runtime: TypeAlias = Any  # an `onnxruntime.InferenceSession`
ProviderList: TypeAlias = Sequence[tuple[str, Mapping[str, str]]]


class Mode(NamedTuple):
    """One way to run a network."""

    provider: str
    precision: str
    batch_size: int  # 0 until it is chosen
    graphs: bool = False  # CUDA's

    def __str__(self) -> str:
        size = f" at a batch size of {self.batch_size}" if self.batch_size else ""
        return f"{self.provider} in {self.precision}{' with CUDA graphs' * self.graphs}{size}"


@dataclass(frozen=True)
class Backend:
    """A network that runs."""

    mode: Mode
    sessions: Callable[[int], list[SessionThread]]  # given the number of CPU threads
    details: tuple[str, ...] = ()
    is_provisional: bool = False  # whether a measurement that it lacked might have changed `mode`


def session_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Its errors reach us as exceptions.
    return options


def open_runtime(source: Path | bytes, providers: ProviderList, options: Any) -> Runtime:
    """Run on the first of `providers` or fail. Left alone, ONNX Runtime falls back to the CPU.

    A plugin's provider is in `options` already, and is listed here only to be checked.
    """
    listed = None if options.has_providers() else providers
    try:
        runtime = onnxruntime.InferenceSession(source, options, listed, enable_fallback=False)
    except Exception as error:  # Its exceptions have no closer base class.
        raise ModelError(str(error)) from None
    wanted = providers[0][0]
    if runtime.get_providers()[0] != wanted:
        raise ModelError(f"ONNX Runtime could not start its {wanted}")
    return runtime


def in_fp16(network: Network) -> Path | bytes:
    def make() -> bytes:
        from batchmate.nn.onnx.precision import narrow, parse_model

        return narrow(parse_model(network.source)).SerializeToString()

    return cache.cached_model(cache.key(network.digest, "fp16"), make)
