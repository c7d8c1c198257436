"""The CUDA provider."""

import re
from collections.abc import Sequence

from batchmate.nn.providers.gpu import GpuProvider, options_for_size
from batchmate.nn.providers.nvidia.driver import Card
from batchmate.nn.providers.nvidia.requirements import ready_cards
from batchmate.nn.providers.nvidia.session import CardSession
from batchmate.nn.providers.runtime import Mode, Runtime, open_runtime
from batchmate.nn.session import Session

OUT_OF_MEMORY = "out of GPU memory"
_SIGNS_OF_NO_MEMORY = re.compile(
    "failed to allocate memory"  # ONNX Runtime's arena
    "|out.?of.?(gpu )?memory"  # CUDA, its driver and TensorRT
    "|alloc_failed|allocation.failed"  # cuBLAS and cuDNN
    # Short of memory, the arena tries again to grow while a graph is captured, which spoils that.
    "|when stream is capturing|previous error during capture"
    # ONNX Runtime only logs TensorRT's reason for these two. Memory is the usual one.
    "|failed to create engine from network|could not build execution context",
    re.IGNORECASE,
)
# The library's own words, which follow a long C++ signature.
_CAUSE = re.compile(
    r"(CUDA|CUBLAS|CUDNN\w*) failure [^;]*|(Failed to allocate|TensorRT EP|cuDNN is) .*"
)


class Cuda(GpuProvider[Card]):
    name = "cuda"

    def find_devices(self) -> list[Card]:
        return ready_cards(self.name, self.request.devices)

    def modes(self) -> list[Mode]:
        return [mode._replace(graphs=on) for mode in super().modes() for on in (True, False)]

    def open_session(self, device: Card, mode: Mode, sizes: Sequence[int]) -> Session:
        def open_size(size: int) -> Runtime:
            providers = [("CUDAExecutionProvider", provider_options(device, graphs=mode.graphs))]
            return open_runtime(graph, providers, options_for_size(size))

        graph = self.graph(mode.precision)
        return CardSession(self.network, self.form, device, sizes, open_size)

    def explain(self, failure: str) -> str:
        words = found[0].strip() if (found := _CAUSE.search(failure)) else failure
        return f"{OUT_OF_MEMORY} ({words})" if self.is_out_of_memory(failure) else words

    def is_out_of_memory(self, failure: str) -> bool:
        return bool(_SIGNS_OF_NO_MEMORY.search(failure))


def provider_options(card: Card, *, graphs: bool) -> dict[str, str]:
    return {
        "device_id": str(card.index),
        "enable_cuda_graph": str(int(graphs)),
        # Several runtimes share the card, and by default each doubles its arena when it grows.
        "arena_extend_strategy": "kSameAsRequested",
    }
