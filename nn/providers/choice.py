"""Chooses the provider. One that is asked for by name works or is an error."""

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.int8.accuracy import ACCURACY_KEY
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Backend, Report, in_fp16
from batchmate.nn.providers.cpu import CpuSession, open_cpu_runtime
from batchmate.nn.providers.gpu import open_gpu
from batchmate.nn.providers.self_check import SelfCheck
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
    return _open_cpu(network, settings, report)


def _open_gpu(network: Network, settings: Settings, provider: str, report: Report) -> Backend:
    if network.encoding.varying_shapes:
        raise ModelError(f"{network.family} networks run on the CPU alone")
    if "int8" in (settings.precision, network.signature.precision):
        raise ModelError("int8 runs on the CPU alone")
    return open_gpu(network, settings, provider, report)


def _open_cpu(network: Network, settings: Settings, report: Report) -> Backend:
    precision, source = network.signature.precision, network.source
    if precision == "int8" or network.encoding.varying_shapes:
        if settings.precision not in ("auto", precision):
            report(f"this network runs in {precision} only")
    elif settings.precision == "fp16":
        precision, source = "fp16", in_fp16(network)
    elif settings.precision == "int8":
        name = cache.key(network.digest, "int8")
        precision, source = "int8", cache.cached_model(name, lambda: _quantized(network, report))
    runtime = open_cpu_runtime(network, source)
    batch_size = network.fixed_batch_size or settings.batch_size or network.encoding.cpu_batch_size
    trial = CpuSession(network, runtime, network.fixed_batch_size or 1)
    trial.warm_up()  # A graph that loads may still fail to run.
    if precision == "fp16":
        SelfCheck(network).prove(trial, precision, [1])
    loss = runtime.get_modelmeta().custom_metadata_map.get(ACCURACY_KEY)
    return Backend(
        "cpu",
        precision,
        batch_size,
        sessions=lambda threads: [CpuSession(network, runtime, batch_size) for _ in range(threads)],
        details=(f"int8 against fp32: {loss}",) if loss else (),
    )


def _quantized(network: Network, report: Report) -> bytes:
    from batchmate.nn.int8.quantize import quantize

    report("calibrating the network for int8; this is done once")
    content, accuracy = quantize(network)
    report(f"int8 against fp32: {accuracy}")
    return content
