"""TensorRT's engines on disk.

ONNX Runtime's own key for an engine ignores the weights, and it writes the file in place. So each
engine has a folder named after everything that it depends on, which gets that name only once the
engine is complete and has passed the self-check. It would also build again in place if a file went
missing, so the folder lists its files, and counts only while they are all there.
"""

import contextlib
import ctypes
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.common.files import cache_folder
from batchmate.nn import cache
from batchmate.nn.network import Network
from batchmate.nn.providers.gpu import FORM_VERSION
from batchmate.nn.providers.nvidia import libraries
from batchmate.nn.providers.nvidia.driver import Card

MANIFEST = "files.txt"
LONGEST_WINDOWS_PATH = 32768


@dataclass(frozen=True)
class Engines:
    """Those of one network, for one kind of card and one precision, by their largest batch."""

    network: Network
    card: Card
    precision: str

    @property
    def _parent(self) -> Path:
        versions = (onnxruntime.__version__, libraries.cuda_major(), libraries.tensorrt_version())
        return (
            cache_folder() / "tensorrt" / cache.key(self.card.name, self.card.capability, versions)
        )

    @property
    def _prefix(self) -> str:
        return f"{cache.key(self.network.digest, FORM_VERSION)}-{self.precision}-"

    def folder(self, batch_size: int) -> Path:
        return self._parent / f"{self._prefix}{batch_size}"

    def whole_folder(self, batch_size: int) -> Path:
        folder = self.folder(batch_size)
        if not _is_whole(folder):
            raise ModelError("its TensorRT engine has been deleted")
        return folder

    def batch_sizes(self) -> list[int]:
        """Those that have an engine, the latest built first."""
        folders = _newest_first(self._parent, f"{self._prefix}*")
        sizes = [folder.name.removeprefix(self._prefix) for folder in folders if _is_whole(folder)]
        return [int(size) for size in sizes if size.isdecimal()]

    def discard(self, batch_size: int) -> None:
        """Renaming comes first, so that nobody finds half a folder."""
        folder = self.folder(batch_size)
        with self._locked(folder), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder.rename(self._empty_stage(folder)))

    def build(self, batch_size: int, run: Callable[[Card, Path], None]) -> None:
        """`run` builds in the folder that it is given, and proves the result. Others wait."""
        folder = self.folder(batch_size)
        with self._locked(folder):
            if _is_whole(folder):
                return
            shutil.rmtree(folder, ignore_errors=True)
            stage = self._empty_stage(folder)
            try:
                stage.mkdir()
                # Timings of layers hold for any network on this card, and make the build shorter.
                for timings in _newest_first(self._parent, "[!.]*/*.timing")[:1]:
                    shutil.copy(timings, stage)
                run(self.card, stage)
                _publish(stage, folder)
            finally:
                shutil.rmtree(stage, ignore_errors=True)

    def _locked(self, folder: Path) -> contextlib.AbstractContextManager[object]:
        from filelock import FileLock

        self._parent.mkdir(parents=True, exist_ok=True)
        return FileLock(folder.with_name(f".{folder.name}.lock"))

    @staticmethod
    def _empty_stage(folder: Path) -> Path:
        """Call it under the lock. It clears away what a killed build has left."""
        stage = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(stage, ignore_errors=True)
        return stage


def _publish(stage: Path, folder: Path) -> None:
    if not any(stage.glob("*.engine")):
        raise ModelError("TensorRT took no part of the network")
    needed = [path.name for path in stage.iterdir() if path.suffix in (".engine", ".profile")]
    (stage / MANIFEST).write_text("\n".join(needed), encoding="utf-8")
    for path in stage.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    stage.rename(folder)


def _is_whole(folder: Path) -> bool:
    try:
        names = (folder / MANIFEST).read_text(encoding="utf-8").splitlines()
        return bool(names) and all((folder / name).is_file() for name in names)
    except (OSError, ValueError):
        return False


def path_for_runtime(folder: Path) -> str:
    """On Windows, ONNX Runtime reads the UTF-8 of this path as if it were in the ANSI code page."""
    if not libraries.WINDOWS or str(folder).isascii():
        return str(folder)
    short = ctypes.create_unicode_buffer(LONGEST_WINDOWS_PATH)
    length = _kernel32().GetShortPathNameW(str(folder), short, len(short))
    if not (length and short.value.isascii()):
        raise ModelError(
            f"TensorRT cannot keep engines in {cache_folder()}; "
            "set BATCHMATE_CACHE to a folder whose path is plain ASCII"
        )
    return short.value


def _kernel32() -> Any:
    return ctypes.CDLL("kernel32")


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern), key=lambda path: -path.stat().st_mtime_ns)
    except OSError:
        return []
