"""Cards whose arithmetic the CPU provider does, for the tests that need numbers or faults.

A copy happens only when its stream is waited for, and a runtime takes only device addresses.
"""

import ctypes
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from batchmate.nn.providers import speeds, start_up
from batchmate.nn.providers.nvidia import driver, libraries
from batchmate.nn.providers.nvidia.session import CardSession

RealSession = onnxruntime.InferenceSession
OUT_OF_MEMORY = "bfc_arena.cc:359 Failed to allocate memory for requested buffer of size 4194304"


class FakeStream:
    def __init__(self, memory):
        self.memory, self.copies = memory, []

    def mirror(self, array):
        block = np.zeros(array.nbytes, np.uint8)
        self.memory[block.ctypes.data] = block
        return block.ctypes.data

    def upload(self, device, host, length):
        self.copies.append((device, host, length))

    def download(self, device, host, length):
        self.copies.append((host, device, length))

    def wait(self):
        while self.copies:
            ctypes.memmove(*self.copies.pop(0))


class FakeBinding:
    def __init__(self, runtime):
        self.runtime, self.real, self.outputs = runtime, runtime.real.io_binding(), []
        self.names = []

    def _view(self, device_type, device_id, dtype, shape, address):
        assert (device_type, str(device_id)) == ("cuda", self.runtime.options["device_id"])
        block = self.runtime.gpu.memory[address]
        self.rows = shape[0]
        return block.view(dtype)[: np.prod(shape)].reshape(shape)

    def bind_input(self, name, *place):
        self._view(*place)
        self.real.bind_input(name, "cpu", 0, *place[2:])

    def bind_output(self, name, *place):
        self.names.append(name)
        self.outputs.append(self._view(*place))
        self.real.bind_output(name, "cpu", 0, *place[2:])


class FakeRuntime:
    def __init__(self, gpu, source, options, providers):
        self.gpu, (self.name, self.options) = gpu, providers[0]
        self.provider = "tensorrt" if self.name.startswith("Tensorrt") else "cuda"
        self.graphs = self.options.get("enable_cuda_graph") == "1" or (
            self.options.get("trt_cuda_graph_enable") == "True"
        )
        self.source = source
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        self.fp16 = self.options.get("trt_fp16_enable") == "True" or b"graph_input_cast" in content
        gpu.on_open(self)
        if self.provider == "tensorrt":
            self._load_or_build_engine(Path(self.options["trt_engine_cache_path"]), content)
        self.real = RealSession(source, options, ["CPUExecutionProvider"])

    def _load_or_build_engine(self, folder, content):
        name = (
            self.options.get("trt_engine_cache_prefix") or onnx.load_from_string(content).graph.name
        )
        engine, profile = folder / f"{name}.engine", folder / f"{name}.profile"
        if not (engine.exists() and profile.exists()):
            self.gpu.builds.append(sorted(path.name for path in folder.iterdir()))
            (folder / "cache_sm86.timing").write_text("timings")
            if not engine.parent.is_dir():
                return  # ONNX Runtime does not check that its write worked.
            profile.write_text("shapes")
            engine.write_text("half")
            self.gpu.on_build()
            engine.write_text("whole")
        if engine.read_text() != "whole":
            raise RuntimeError("TensorRT EP could not deserialize engine from cache")

    def get_providers(self):
        return [self.name, "CPUExecutionProvider"]

    def io_binding(self):
        return FakeBinding(self)

    def run_with_iobinding(self, binding):
        self.real.run_with_iobinding(binding.real)
        self.gpu.rows_run.append(binding.rows)
        self.gpu.on_run(self, binding)


class FakeGpu:
    """Tests inject faults by setting `on_open`, `on_build` and `on_run`."""

    def __init__(self, patch):
        self.cards = [driver.Card(0, "Fake RTX", (8, 6)), driver.Card(1, "Other RTX", (8, 9))]
        self.cuda_version, self.tensorrt_version, self.memory = (13, 0), 101601, {}
        self.seconds = lambda size: 0.001  # that a batch measures. The CPU does 100 a second.
        self.rate = 1000  # of a session that has been opened for use
        self.builds, self.rows_run = [], []
        self.on_open = self.on_build = self.on_run = lambda *arguments: None
        patch.setattr(driver, "all_cards", lambda: self.cards)
        patch.setattr(driver, "cuda_version", lambda: self.cuda_version)
        patch.setattr(driver, "Stream", lambda card: FakeStream(self.memory))
        patch.setattr(start_up, "batch_seconds", lambda session, size, duration: size / self.rate)
        patch.setattr(speeds, "batch_seconds", self._batch_seconds)
        patch.setattr(libraries, "cuda_major", lambda: 13)
        patch.setattr(libraries, "load_libraries", lambda provider, cuda: None)
        patch.setattr(libraries, "tensorrt_version", lambda: self.tensorrt_version)
        patch.setattr(onnxruntime, "InferenceSession", self._open)

    def _batch_seconds(self, session, size, duration):
        return self.seconds(size) if isinstance(session, CardSession) else size / 100

    def _open(self, source, options, providers, enable_fallback):
        assert enable_fallback is False
        if providers is None or providers[0][0] == "CPUExecutionProvider":
            return RealSession(source, options, providers)
        return FakeRuntime(self, source, options, providers)
