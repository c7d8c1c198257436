"""Chooses the provider. One that is asked for by name works or is an error."""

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
    if settings.provider == "auto":
        for provider in GPU_PROVIDERS:
            try:
                return _open_gpu(network, settings, provider, report)
            except ModelError as error:
                report(f"{provider} cannot be used: {cause(error, network.path)}")
    elif settings.provider != "cpu":
        return _open_gpu(network, settings, settings.provider, report)
    return open_cpu(network, settings, report)


def _open_gpu(network: Network, settings: Settings, provider: str, report: Report) -> Backend:
    if network.encoding.varying_shapes:
        raise ModelError(f"{network.family} networks run on the CPU alone")
    if "int8" in (settings.precision, network.signature.precision):
        raise ModelError("int8 runs on the CPU alone")
    return open_gpu(network, settings, provider, report)
