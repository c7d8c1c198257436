"""Chooses the provider. One that is asked for by name works or is an error."""

from collections import defaultdict

from batchmate.common.errors import ModelError
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Backend, Report
from batchmate.nn.providers.cpu import open_cpu
from batchmate.nn.providers.gpu import open_gpu
from batchmate.nn.settings import Settings

GPU_PROVIDERS = ("tensorrt", "cuda")


def open_backend(network: Network, settings: Settings, report: Report) -> Backend:
    if network.fixed_batch_size and settings.batch_size not in (0, network.fixed_batch_size):
        report(f"the file has a fixed batch size of {network.fixed_batch_size}")
    if settings.provider in GPU_PROVIDERS:
        return _open_gpu(network, settings, settings.provider, report)
    backend = _try_gpus(network, settings, report) if settings.provider == "auto" else None
    return backend or open_cpu(network, settings, report)


def _try_gpus(network: Network, settings: Settings, report: Report) -> Backend | None:
    backend, failures = None, defaultdict(list)
    for provider in GPU_PROVIDERS:
        try:
            backend = _open_gpu(network, settings, provider, report)
            break
        except ModelError as error:
            failures[cause(error, network.path)].append(provider)
    for reason, providers in failures.items():
        report(f"{' and '.join(providers)} cannot be used: {reason}")
    return backend


def _open_gpu(network: Network, settings: Settings, provider: str, report: Report) -> Backend:
    if network.encoding.varying_shapes:
        raise ModelError(f"{network.family} networks run on the CPU alone")
    if "int8" in (settings.precision, network.signature.precision):
        raise ModelError("int8 runs on the CPU alone")
    return open_gpu(network, settings, provider, report)
