"""NVIDIA's driver and ONNX Runtime's GPU providers, acted out in host memory on the CPU provider.

It is strict where the real ones are: a copy happens only when its stream is waited for, and must
stay inside memory that was allocated; a runtime takes only device addresses.
"""

import ctypes
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from batchmate.nn.providers.nvidia import driver, libraries

RealSession = onnxruntime.InferenceSession
OUT_OF_MEMORY = "bfc_arena.cc:359 Failed to allocate memory for requested buffer of size 4194304"


class FakeDriver:
    def __init__(self):
        self.cards = [("Fake RTX", (8, 6)), ("Other RTX", (8, 9))]
        self.version = 13000
        self.memory, self.pinned, self.queues = {}, {}, {}
        self.allocations = self.streams = 0

    def __getattr__(self, name):
        if not name.startswith(("cuInit", "cuCtx")):
            raise AttributeError(name)
        return lambda *arguments: 0

    def _give(self, result, value):
        result.contents.value = value
        return 0

    def cuDriverGetVersion(self, result):
        return self._give(result, self.version)

    def cuDeviceGetCount(self, result):
        return self._give(result, len(self.cards))

    def cuDeviceGet(self, result, index):
        return self._give(result, index)

    def cuDeviceGetName(self, buffer, length, device):
        buffer.value = self.cards[device][0].encode()
        return 0

    def cuDeviceGetAttribute(self, result, key, device):
        return self._give(result, self.cards[device][1][key - 75])

    def cuDevicePrimaryCtxRetain(self, result, device):
        return self._give(result, device + 1)

    def cuStreamCreate(self, result, flags):
        self.streams += 1
        self.queues[self.streams] = []
        return self._give(result, self.streams)

    def cuStreamDestroy_v2(self, stream):
        del self.queues[stream.value]

    def cuMemAlloc_v2(self, result, length):
        block = np.full(length.value, 0xFF, np.uint8)  # NaN as floats
        self.memory[block.ctypes.data] = block
        self.allocations += 1
        return self._give(result, block.ctypes.data)

    def cuMemFree_v2(self, address):
        del self.memory[address.value]

    def cuMemHostRegister_v2(self, address, length, flags):
        assert address.value % 4096 == 0
        self.pinned[address.value] = length.value
        return 0

    def cuMemHostUnregister(self, address):
        del self.pinned[address.value]

    def cuMemcpyHtoDAsync_v2(self, device, host, length, stream):
        return self._queue(stream, device, host, length, (device.value, host.value))

    def cuMemcpyDtoHAsync_v2(self, host, device, length, stream):
        return self._queue(stream, device, host, length, (host.value, device.value))

    def _queue(self, stream, device, host, length, addresses):
        assert length.value <= self.memory[device.value].nbytes
        assert any(0 <= host.value - at <= size - length.value for at, size in self.pinned.items())
        self.queues[stream.value].append((*addresses, length.value))
        return 0

    def cuStreamSynchronize(self, stream):
        queue = self.queues[stream.value]
        while queue:
            ctypes.memmove(*queue.pop(0))
        return 0


class FakeBinding:
    def __init__(self, runtime):
        self.runtime, self.real, self.outputs = runtime, runtime.real.io_binding(), []
        self.names = []

    def _view(self, device_type, device_id, dtype, shape, address):
        assert (device_type, str(device_id)) == ("cuda", self.runtime.options["device_id"])
        block = self.runtime.gpu.driver.memory[address]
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
        self.driver, self.tensorrt_version = FakeDriver(), 101601
        self.builds, self.rows_run = [], []
        self.on_open = self.on_build = self.on_run = lambda *arguments: None
        patch.setattr(driver, "_library", lambda: self.driver)
        patch.setattr(libraries, "cuda_major", lambda: 13)
        patch.setattr(libraries, "load_libraries", lambda provider, cuda: None)
        patch.setattr(libraries, "tensorrt_version", lambda: self.tensorrt_version)
        patch.setattr(onnxruntime, "InferenceSession", self._open)

    def _open(self, source, options, providers, enable_fallback):
        assert enable_fallback is False
        if providers[0][0] == "CPUExecutionProvider":
            return RealSession(source, options, providers)
        return FakeRuntime(self, source, options, providers)
