"""Finds and loads CUDA, cuDNN and TensorRT, from pip's packages or else from the system.

Once a library is in the process, Linux and Windows both give it to whoever asks for its name, and
so ONNX Runtime gets the very ones that are found here.
"""

import ctypes
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnxruntime

from batchmate.common.errors import ModelError

WINDOWS = sys.platform == "win32"
PACKAGE_FOLDERS = ("nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*", "tensorrt_libs", "torch/lib")
TOOLKIT_FOLDERS = ("lib64", "bin", "bin/x64")
_NVIDIA_NAME = re.compile(r"(lib)?(cuda|nvcuda|cublas|cudnn|cufft|curand|nvrtc|nvinfer|nvonnx)")


class Library(NamedTuple):
    linux: str
    windows: str
    required: bool = True  # The others are needed by some versions of ONNX Runtime only.

    @property
    def name(self) -> str:
        return self.windows if WINDOWS else self.linux


TENSORRT = Library("libnvinfer.so.10", "nvinfer_10.dll")
_loaded: dict[str, ctypes.CDLL] = {}


def cuda_major() -> int | None:
    """The CUDA that this ONNX Runtime was built for."""
    version: str = getattr(onnxruntime, "cuda_version", None) or ""
    return int(version.partition(".")[0]) if version else None


def libraries_for(provider: str, cuda: int) -> list[Library]:
    """Each comes after those that it needs."""
    libraries = [
        Library(f"libcudart.so.{cuda}", f"cudart64_{cuda}.dll"),
        Library(f"libnvrtc.so.{cuda}", f"nvrtc64_{cuda}0_0.dll", required=False),
        Library(f"libcublasLt.so.{cuda}", f"cublasLt64_{cuda}.dll"),
        Library(f"libcublas.so.{cuda}", f"cublas64_{cuda}.dll"),
        Library("libcurand.so.10", "curand64_10.dll", required=not WINDOWS),
        Library(f"libcufft.so.{cuda - 1}", f"cufft64_{cuda - 1}.dll", required=cuda < 13),
        Library("libcudnn.so.9", "cudnn64_9.dll"),
    ]
    if provider == "tensorrt":
        libraries += [
            TENSORRT,
            Library("libnvinfer_plugin.so.10", "nvinfer_plugin_10.dll", required=False),
            Library("libnvonnxparser.so.10", "nvonnxparser_10.dll"),
        ]
    return libraries


def load_libraries(provider: str, cuda: int) -> None:
    folders = tuple(_folders())
    missing = [
        library.name
        for library in libraries_for(provider, cuda)
        if not _load(library.name, folders) and library.required
    ]
    if missing:
        raise ModelError(f"{', '.join(missing)} could not be loaded")


def tensorrt_version() -> int:
    """Such as 101601 for 10.16.1. Call `load_libraries` first."""
    return int(_loaded[TENSORRT.name].getInferLibVersion())


def loaded_libraries() -> list[str]:
    """The paths of NVIDIA's libraries that are in this process."""
    import psutil

    if sys.platform == "darwin":
        return []
    paths = {Path(region.path) for region in psutil.Process().memory_maps()}
    return sorted(str(path) for path in paths if _NVIDIA_NAME.match(path.name))


def _folders() -> Iterator[Path]:
    for entry in filter(None, sys.path):
        for pattern in PACKAGE_FOLDERS:
            yield from sorted(Path(entry).absolute().glob(pattern))
    for variable in ("CUDA_PATH", "CUDA_HOME"):
        if root := os.environ.get(variable):
            yield from (Path(root, folder) for folder in TOOLKIT_FOLDERS)
    if WINDOWS:  # Python does not let Windows search the PATH for libraries.
        yield from (Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute())


def _load(name: str, folders: tuple[Path, ...]) -> bool:
    if name in _loaded:
        return True
    for path in [*(folder / name for folder in folders), None]:
        try:
            _loaded[name] = ctypes.CDLL(str(path or name))
        except OSError:
            continue
        if WINDOWS and path:
            _let_windows_search(path.parent)
        return True
    return False


@functools.cache
def _let_windows_search(folder: Path) -> None:
    """cuDNN and TensorRT load more of their parts later, by name alone."""
    os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])
    if sys.platform == "win32":
        os.add_dll_directory(str(folder))
