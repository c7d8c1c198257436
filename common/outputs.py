"""Guards on what a command writes: never an input, a stranger's file, or another run's output."""

import errno
import glob
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock

from batchmate.common.errors import JobError

WHOLE_BYTES = 1 << 30  # Reading a larger file through would hold up every start for too long.
SAMPLES = 64
SAMPLE_BYTES = 256 << 10
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def fingerprint(path: Path) -> str:
    """Identify a file by its content or, if it is huge, by samples and when it was last changed."""
    status = path.stat()
    if status.st_size > WHOLE_BYTES:
        changed = datetime.fromtimestamp(int(status.st_mtime), UTC)
        return f"{sampled_fingerprint(path)}@{changed:%Y-%m-%dT%H:%M:%SZ}"
    with path.open("rb") as file:
        return f"{status.st_size}-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"


def sampled_fingerprint(path: Path) -> str:
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for sample in range(SAMPLES):
            file.seek(sample * max(size - SAMPLE_BYTES, 0) // (SAMPLES - 1))
            digest.update(file.read(SAMPLE_BYTES))
    return f"{size}-{digest.hexdigest()[:32]}"


def refuse_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise JobError(f"{output} is an input; choose another output")


def check_output(output: Path, inputs: Iterable[Path] = (), *, force: bool = False) -> None:
    """Raise JobError unless the file `output` may be written."""
    refuse_input(output, inputs)
    if output.is_dir():
        raise JobError(f"{output} is a folder; name a file")
    if not output.parent.is_dir():
        raise JobError(f"cannot write {output}: there is no folder {output.parent}")
    if output.exists() and not output.is_file():
        raise JobError(f"{output} is not an ordinary file; choose another output")
    if output.exists() and not force:
        raise JobError(f"{output} already exists; give --force to replace it")


@contextmanager
def claim_output(
    output: Path, inputs: Iterable[Path] = (), *, force: bool = False
) -> Iterator[None]:
    """Check and lock the file `output`, for a command that writes it in one go."""
    check_output(output, inputs, force=force)
    lock = output.with_name(f".{output.name}.lock")
    with explain_full_disk(output, "nothing was changed"), locked(lock, output):
        check_output(output, force=force)  # Another run may have finished since the first look.
        remove_temporaries(output.parent, glob.escape(output.name))
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps an open file, and filelock removes it there.
                lock.unlink()


@contextmanager
def locked(path: Path, output: Path) -> Iterator[None]:
    """Hold the system's lock on `path`, which frees itself if its owner dies."""
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise JobError(f"another run is writing {output}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def explain_full_disk(output: Path, consequence: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise JobError(f"cannot write {output}: {error.strerror}; {consequence}") from None


def remove_temporaries(folder: Path, name_pattern: str = "*") -> None:
    """Remove what `atomic_write` left when its process was killed. The caller holds the lock."""
    for temporary in folder.glob(f".{name_pattern}.{'[0-9a-f]' * 8}.tmp"):
        temporary.unlink(missing_ok=True)
