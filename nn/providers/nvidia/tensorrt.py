"""The TensorRT provider. An engine takes minutes to build, so `auto` only uses those that exist."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.cache import content_of
from batchmate.nn.providers.gpu import UnavailableError, padded_sizes
from batchmate.nn.providers.nvidia import cuda
from batchmate.nn.providers.nvidia.driver import Card
from batchmate.nn.providers.nvidia.engine_cache import Engines, path_for_runtime
from batchmate.nn.providers.nvidia.session import CardSession
from batchmate.nn.providers.runtime import Mode, Report, Runtime, open_runtime, session_options
from batchmate.nn.providers.self_check import SelfCheck
from batchmate.nn.session import Session

MAX_FAILED_BUILDS = 2


class TensorRt(cuda.Cuda):
    name = "tensorrt"
    _failed_builds = 0

    def modes(self) -> list[Mode]:
        """Those with an engine come first, and take the batch size of the latest."""
        modes = super().modes()
        built = [
            mode._replace(batch_size=sizes[0]) for mode in modes if (sizes := self._built(mode))
        ]
        if self.request.provider == self.name:
            return built + [mode for mode in modes if not self._built(mode)]
        if not built:
            raise UnavailableError(f"it has no engine yet; to build one: {self._prepare_command()}")
        return built

    def stand_in(self) -> cuda.Cuda:
        return cuda.Cuda(self.network, self.request)

    def prepare(self, mode: Mode, report: Report) -> None:
        def build(card: Card, stage: Path) -> None:
            session = self._open(card, mode._replace(graphs=False), sizes, stage)
            SelfCheck(self.network).prove(session, mode.precision, sizes)

        if self._built(mode):
            return
        report(f"building a TensorRT engine in {mode.precision}, which can take minutes")
        sizes = padded_sizes(self.network, mode.batch_size)
        try:
            for card in self.devices:
                self._engines(card, mode).build(mode.batch_size, build)
        except OSError as error:
            raise ModelError(str(error)) from None

    def discard_prepared(self) -> None:
        for mode in super().modes():
            for batch_size, card in product(self._built(mode), self.devices):
                self._engines(card, mode).discard(batch_size)

    def modes_after(self, failed: Mode, failure: str, later: list[Mode]) -> list[Mode]:
        if not self._built(failed):  # CUDA graphs have no part in a build.
            self._failed_builds += 1
            later = [mode for mode in later if mode.precision != failed.precision]
        if self.is_out_of_memory(failure):  # A build in fp32 would need more memory still.
            later = [mode for mode in later if self._built(mode)]
        may_build = self.request.provider == self.name and self._failed_builds < MAX_FAILED_BUILDS
        modes = super().modes_after(failed, failure, later)
        return [mode for mode in modes if may_build or self._built(mode)]

    def open_session(self, device: Card, mode: Mode, sizes: Sequence[int]) -> Session:
        folder = self._engines(device, mode).whole_folder(mode.batch_size)
        return self._open(device, mode, sizes, folder)

    def provider_options(self, card: Card, mode: Mode, folder: Path) -> dict[str, str]:
        fp16, path = str(mode.precision == "fp16"), path_for_runtime(folder)
        options = {
            "device_id": str(card.index),
            "trt_fp16_enable": fp16,
            "trt_layer_norm_fp32_fallback": fp16,
            "trt_cuda_graph_enable": str(mode.graphs),
            "trt_engine_cache_enable": "True",
            "trt_engine_cache_path": path,
            # Else the file is named after the graph, and `leela2onnx` puts a slash in that name.
            "trt_engine_cache_prefix": "net",
            "trt_timing_cache_enable": "True",
            "trt_timing_cache_path": path,
        }
        if not self.network.fixed_batch_size:
            for bound, rows in (("min", 1), ("opt", mode.batch_size), ("max", mode.batch_size)):
                options[f"trt_profile_{bound}_shapes"] = ",".join(
                    f"{name}:{'x'.join(map(str, (rows, *array.shape[1:])))}"
                    for name, array in self.form.new_batch(1).tensors(1).items()
                    if name not in self.network.encoding.outputs
                )
        return options

    def _open(self, card: Card, mode: Mode, sizes: Sequence[int], folder: Path) -> Session:
        def open_size(size: int) -> Runtime:
            providers = [
                ("TensorrtExecutionProvider", self.provider_options(card, mode, folder)),
                ("CUDAExecutionProvider", cuda.provider_options(card, graphs=False)),
            ]
            return open_runtime(self._content, providers, session_options())

        return CardSession(self.network, self.form, card, sizes, open_size)

    @cached_property
    def _content(self) -> bytes:
        """A path would get into the engine's name. All runtimes keep hold of these same bytes."""
        return content_of(self.graph("fp32"))

    def _engines(self, card: Card, mode: Mode) -> Engines:
        return Engines(self.network, card, mode.precision)

    def _built(self, mode: Mode) -> list[int]:
        """The batch sizes that fit the mode and have an engine for every card."""
        first, *others = (self._engines(card, mode).batch_sizes() for card in self.devices)
        shared = [size for size in first if all(size in sizes for sizes in others)]
        return [size for size in shared if mode.batch_size in (0, size)]

    def _prepare_command(self) -> str:
        request, words = self.request, [f'batchmate model prepare "{self.network.path}"']
        if request.precision != "auto":
            words.append(f"--precision {request.precision}")
        if request.batch_size:
            words.append(f"--batch-size {request.batch_size}")
        return " ".join([*words, *(f"--device {device}" for device in request.devices)])
