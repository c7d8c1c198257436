"""Results that are slow to get, kept from one process to the next.

What is missing is made again, and a folder that cannot be written only costs time.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from batchmate.common.errors import BatchmateError, ModelError
from batchmate.common.files import atomic_write, cache_folder

FORMAT_VERSION = 3  # Raise it when a graph, an encoding or a stored value changes.
MAX_MODEL_BYTES = 8 << 30


def key(*parts: object) -> str:
    return hashlib.sha256(repr((FORMAT_VERSION, *parts)).encode()).hexdigest()[:24]


def cached_model(name: str, make: Callable[[], bytes]) -> Path | bytes:
    """The path of a derived ONNX model, or its bytes if they cannot be stored."""
    folder = cache_folder() / "models"
    # The length is part of the name, so a file that was cut short is never taken.
    with contextlib.suppress(OSError):
        for path in folder.glob(f"{name}-*.onnx"):
            if path.name == f"{name}-{path.stat().st_size}.onnx":
                with contextlib.suppress(OSError):
                    path.touch()
                return path
    try:
        content = make()
    except BatchmateError:
        raise
    except Exception as error:  # A damaged graph can trip `onnx` or NumPy in any number of ways.
        raise ModelError(f"it cannot be converted: {error!r}") from error
    path = folder / f"{name}-{len(content)}.onnx"
    if not _store(path, content):
        return content
    _drop_least_used(folder)
    return path


def content_of(source: Path | bytes) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def remembered(name: str, compute: Callable[[], Any]) -> Any:
    """A value that JSON can hold, other than None."""
    value = recall(name)
    if value is None:
        value = compute()
        remember(name, value)
    return value


def recall(name: str) -> Any:
    """None if nothing is remembered."""
    try:
        return json.loads(_result_path(name).read_bytes())
    except (OSError, ValueError):
        return None


def remember(name: str, value: object) -> None:
    _store(_result_path(name), json.dumps(value).encode())


def forget(name: str) -> None:
    _result_path(name).unlink(missing_ok=True)


@contextlib.contextmanager
def turn(name: str, seconds: float) -> Iterator[bool]:
    """Wait that long for other processes' turns. It gives False if the lock was not to be had."""
    from filelock import FileLock

    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(FileLock(_result_path(name).with_suffix(".lock"), seconds))
            is_alone = True
        except OSError:
            is_alone = False
        yield is_alone


def _result_path(name: str) -> Path:
    return cache_folder() / "results" / f"{name}.json"


def _store(path: Path, content: bytes) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
    except OSError:
        return False
    return True


def _drop_least_used(folder: Path) -> None:
    with contextlib.suppress(OSError):
        newest, *older = sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime)
        total = newest.stat().st_size
        for file in older:
            total += file.stat().st_size
            if total > MAX_MODEL_BYTES:
                file.unlink()
