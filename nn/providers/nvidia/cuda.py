"""The CUDA provider, and the batch size that suits a card."""

from functools import partial

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.evaluate_games import batch_seconds
from batchmate.nn.network import Network
from batchmate.nn.providers import backend
from batchmate.nn.providers.backend import Runtime
from batchmate.nn.providers.gpu_session import GpuSession, Recipe
from batchmate.nn.providers.nvidia.driver import Card

TRIAL_SIZES = (16, 32, 64, 128, 256, 512)
LEAST_GAIN = 1.1  # A larger batch searches worse, so doubling it has to bring this much more speed.
MAX_BATCH_SECONDS = 0.02  # Two batches are in flight, and `stop` is to be answered in 50 ms.
TRIAL_SECONDS = 0.05
TURN_SECONDS = 60

_OUT_OF_MEMORY = (
    "failed to allocate memory",  # ONNX Runtime's arena
    "out of memory",  # CUDA
    "alloc_failed",  # cuBLAS's status, and cuDNN 8's
    "resource allocation failed",  # cuBLAS in words
    "allocation_failed",  # cuDNN 9
    "outofmemory",  # TensorRT
    # ONNX Runtime only logs TensorRT's reason for these two. Memory is the usual one.
    "failed to create engine from network",
    "could not build execution context",
)


def provider_options(card: Card, *, graphs: bool) -> dict[str, str]:
    return {
        "device_id": str(card.index),
        "enable_cuda_graph": str(int(graphs)),
        # Several runtimes share the card, and by default each doubles its arena when it grows.
        "arena_extend_strategy": "kSameAsRequested",
    }


def open_runtime(network: Network, card: Card, precision: str, graphs: bool, size: int) -> Runtime:
    options = backend.session_options()
    # With the shape known, nodes that compute shapes on the CPU fold away; they would bar a graph.
    axis = network.inputs[0].shape[0]
    if isinstance(axis, str):
        options.add_free_dimension_override_by_name(axis, size)
    source = backend.in_fp16(network) if precision == "fp16" else network.source
    providers = [("CUDAExecutionProvider", provider_options(card, graphs=graphs))]
    return backend.open_runtime(source, providers, options)


def is_out_of_memory(failure: str) -> bool:
    return any(words in failure.lower() for words in _OUT_OF_MEMORY)


def best_batch_size(network: Network, card: Card, precision: str, graphs: bool) -> int:
    """What was measured on a busy card serves this start alone."""
    name = _entry(network, card, precision, graphs)
    if size := cache.recall(name):
        return int(size)
    with cache.turn(cache.key(card.name), TURN_SECONDS) as is_alone:
        if size := cache.recall(name):
            return int(size)
        measured, had_room = _measure_batch_size(network, card, precision, graphs)
        if is_alone and had_room:
            cache.remember(name, measured)
    return measured


def forget_batch_size(network: Network, card: Card, precision: str, graphs: bool) -> None:
    cache.forget(_entry(network, card, precision, graphs))


def _entry(network: Network, card: Card, precision: str, graphs: bool) -> str:
    return cache.key(network.digest, card.name, precision, graphs, "batch size")


def _measure_batch_size(
    network: Network, card: Card, precision: str, graphs: bool
) -> tuple[int, bool]:
    """The best size, and whether every trial found room."""

    def trial(size: int) -> float:
        opener = partial(open_runtime, network, card, precision, graphs)
        session = GpuSession(network, card, Recipe([size], opener, prove=lambda _: None))
        session.warm_up()
        return batch_seconds(session, size, TRIAL_SECONDS)

    best_size, best_rate = TRIAL_SIZES[0], 0.0
    for size in TRIAL_SIZES:
        try:
            seconds = trial(size)
        except ModelError as error:
            if is_out_of_memory(str(error)):
                return best_size, False
            raise
        if size / seconds < LEAST_GAIN * best_rate or seconds > MAX_BATCH_SECONDS:
            break
        best_size, best_rate = size, size / seconds
    return best_size, True
