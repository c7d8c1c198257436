"""The ladder at start-up: each provider in turn, and each of its modes, until one works.

A mode is tried on the very threads that will serve it, so nothing is left to fail later.
"""

import gc
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from batchmate.common.errors import ModelError
from batchmate.nn.evaluate_games import batch_seconds
from batchmate.nn.families.custom.function import FunctionNetwork
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.cpu import open_cpu
from batchmate.nn.providers.gpu import (
    GpuProvider,
    UnavailableError,
    batches_in_flight,
    padded_sizes,
)
from batchmate.nn.providers.nvidia.cuda import Cuda
from batchmate.nn.providers.nvidia.tensorrt import TensorRt
from batchmate.nn.providers.python import open_function
from batchmate.nn.providers.runtime import Backend, Mode, Report
from batchmate.nn.providers.self_check import SelfCheck
from batchmate.nn.providers.speeds import Speeds
from batchmate.nn.providers.webgpu import WebGpu
from batchmate.nn.session import Session, SessionThread
from batchmate.nn.settings import GPU_PROVIDERS, ProviderRequest

PROVIDER_TYPES: dict[str, type[GpuProvider[Any]]] = {
    kind.name: kind for kind in (TensorRt, Cuda, WebGpu)
}


def start(network: Network, request: ProviderRequest, report: Report) -> Backend:
    """A provider that is asked for by name works or is an error."""
    if isinstance(network, FunctionNetwork):
        return open_function(network, request)
    if network.fixed_batch_size and request.batch_size not in (0, network.fixed_batch_size):
        report(f"the file has a fixed batch size of {network.fixed_batch_size}")
    speeds, passed_over = Speeds(network, request), defaultdict(list)
    for name in (name for name in GPU_PROVIDERS if request.provider in ("auto", name)):
        try:
            backend = _first_working_mode(PROVIDER_TYPES[name](network, request), speeds, report)
            break
        except ModelError as error:
            if request.provider == name:
                raise
            passed_over[cause(error, network.path)].append(name)
            if not isinstance(error, UnavailableError):
                report(f"{name} cannot be used: {cause(error, network.path)}")
    else:
        backend = open_cpu(network, request, report)
    reasons = (f"{' and '.join(names)} not used: {why}" for why, names in passed_over.items())
    details = (*backend.details, *reasons)
    return replace(backend, details=details, is_provisional=speeds.were_lacking)


def discard_prepared(network: Network, request: ProviderRequest) -> None:
    """Drop the measured speeds, and what the named provider has built."""
    Speeds(network, request).forget()
    if request.provider in PROVIDER_TYPES:
        PROVIDER_TYPES[request.provider](network, request).discard_prepared()


def _first_working_mode(provider: GpuProvider[Any], speeds: Speeds, report: Report) -> Backend:
    mode, *later = provider.modes()
    while True:
        try:
            if not mode.batch_size:
                stand_in = provider.stand_in()
                size = speeds.best_batch_size(stand_in, mode._replace(provider=stand_in.name))
                mode = mode._replace(batch_size=size)
            provider.prepare(mode, report)
            if provider.request.provider == "auto":
                speeds.require_faster_than_cpu(provider, mode)
            return _open(provider, mode)
        except UnavailableError:
            raise
        except ModelError as error:
            failure = provider.explain(cause(error, provider.network.path))
        gc.collect()  # What failed must give its memory back.
        if not (modes := provider.modes_after(mode, failure, later)):
            raise ModelError(failure)
        report(f"{failure}; so trying {modes[0]}, in place of {mode}")
        mode, *later = modes


def _open(provider: GpuProvider[Any], mode: Mode) -> Backend:
    check, sizes = SelfCheck(provider.network), padded_sizes(provider.network, mode.batch_size)

    def proven_session(device: object) -> Session:
        session = provider.open_session(device, mode, sizes)
        check.prove(session, mode.precision, sizes)
        return session

    def open_sessions() -> list[SessionThread]:
        first = SessionThread(partial(proven_session, provider.devices[0]))
        count = batches_in_flight(mode.batch_size, batch_seconds(first, mode.batch_size, 0))
        others = ([*provider.devices] * count)[1:]
        return [first, *(SessionThread(partial(proven_session, device)) for device in others)]

    # Holding them all at once has shown that they fit. The first caller gets those very sessions.
    spare = [open_sessions()]
    graphs = f"; CUDA graphs: {'on' if mode.graphs else 'off'}" * isinstance(provider, Cuda)
    details = (
        f"devices: {', '.join(map(str, provider.devices))}",
        f"padded sizes: {', '.join(map(str, sizes))}{graphs}",
    )
    return Backend(mode, lambda threads: spare.pop() if spare else open_sessions(), details)
