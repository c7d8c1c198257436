"""Libraries that let ONNX Runtime's real CUDA provider, and cuda-bindings, run without a card."""

import ctypes
import math
import os
import re
import subprocess
from pathlib import Path

import onnxruntime

from batchmate.nn.providers import gpu
from batchmate.nn.providers.nvidia import libraries
from batchmate.nn.providers.self_check import SelfCheck

SOURCE = Path(__file__).with_name("stubs.c")
PROVIDER = Path(onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
DRIVER, CUDNN = "libcuda.so.1", "libcudnn.so.9"
NAMES = [DRIVER, *(library.linux for library in libraries.libraries_for("cuda", 13))]


def build(folder):
    """What the provider leaves undefined, and stubs.c does not define, only reports success."""
    listing = subprocess.check_output(["nm", "-Duj", PROVIDER], text=True)
    symbols = [line.partition("@")[::2] for line in listing.split()]
    for name in NAMES:
        wanted = [symbol for symbol, version in symbols if version == name]
        if name == DRIVER:
            wanted = [symbol for symbol, version in symbols if symbol[:2] == "cu" and not version]
        if name == CUDNN:  # The provider looks these up by name.
            found = re.findall(rb"cudnn[A-Z]\w+(?=\0)", PROVIDER.read_bytes())
            wanted = {symbol.decode() for symbol in found} - {"cudnnCreate"}
        text = "".join(f"__attribute__((weak)) int {each}() {{ return 0; }}\n" for each in wanted)
        (folder / "rest.c").write_text(text)
        flags = {
            DRIVER: ["-DDRIVER"],
            CUDNN: ["-DCUDNN"],
            "libcudart.so.13": ["-DRUNTIME", "-Wl,--default-symver", folder / DRIVER],
        }.get(name, ["-Wl,--default-symver"])
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", SOURCE, "rest.c", *flags]
        subprocess.run([*command, "-o", name], cwd=folder, check=True)


def load(folder):
    """Call it in a process that is kept for these, as they cannot be unloaded."""
    for name in NAMES:
        libraries._loaded[name] = ctypes.CDLL(str(folder / name), os.RTLD_GLOBAL)
    SelfCheck.prove = lambda *arguments: None  # No number is computed.
    gpu.QUICK_DEVICE_RATE = math.inf  # Kernels that do nothing would earn a third session.


def counter(name):
    return ctypes.c_long.in_dll(libraries._loaded[DRIVER], name)
