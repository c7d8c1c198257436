"""Ends child engines when their parent dies, however it dies.

A hung engine never notices that its input has closed. So one small process, which runs this file,
is told of each child and kills those that are left when its own input closes.
"""

import atexit
import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
from typing import Any

# A group of its own keeps the terminal's Ctrl-C from a child, and lets one kill reach its children.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP: dict[str, Any] = {"process_group": 0}

_lock = threading.Lock()


def kill_group(leader: int) -> None:
    """Kill a process that was started with OWN_GROUP, and whatever it started."""
    if sys.platform == "win32":
        kill_tree(leader)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def kill_tree(root: int) -> None:
    """For Windows, where a group cannot be killed. One that resists does not spare the others."""
    import psutil

    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(root)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def watch(leader: int) -> None:
    tell(f"+{leader}\n")


def forget(leader: int) -> None:
    tell(f"-{leader}\n")


def tell(line: str) -> None:
    with _lock:
        pipe = reaper().stdin
        assert pipe
        with contextlib.suppress(BrokenPipeError):  # Losing the safety net is no reason to stop.
            pipe.write(line.encode())


@functools.cache
def reaper() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", __file__]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, **OWN_GROUP
    )
    atexit.register(process.communicate)
    return process


def reap() -> None:
    leaders = set()
    for line in sys.stdin:
        if line.startswith("+"):
            leaders.add(int(line[1:]))
        else:
            leaders.discard(int(line[1:]))
    for leader in leaders:
        kill_group(leader)


if __name__ == "__main__":
    reap()
