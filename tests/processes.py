"""Running commands in the background, to interrupt them."""

import contextlib
import shlex
import subprocess
import sys
import time

import psutil
import pytest

from tests.conftest import BATCHMATE, ROOT

FAULTY = (sys.executable, str(ROOT / "tests/arena/faulty_engine.py"))
FAULTY_COMMAND = shlex.join(part.replace("\\", "/") for part in FAULTY)

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or limits")


@contextlib.contextmanager
def running(*arguments):
    command = [*BATCHMATE, *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, encoding="utf-8") as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.01)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def stop(process, how):
    """Call the process's `kill` or `terminate`, see its descendants end, and return its stderr."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert process.poll() is None, "it finished too early to be interrupted"
    getattr(process, how)()
    errors = process.communicate()[1]
    wait_until(lambda: not any(map(is_alive, descendants)))
    return errors


def disk_with_room_for(size):
    """A `preexec_fn` under which writing a file past `size` bytes fails, as on a full disk."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
