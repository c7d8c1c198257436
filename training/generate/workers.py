"""Worker processes that end at once when their parent is done with them, or dies."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.sharedctypes import Synchronized

from batchmate.common.errors import JobError


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def worker_pool(workers: int) -> Iterator[Executor]:
    """Work that is unfinished when the block ends is abandoned."""
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    # With fewer workers than cores, the system knows better than we do which are free.
    taken_cores = context.Value("i", 0) if workers == usable_cores() else None
    pool = ProcessPoolExecutor(workers, context, prepare_worker, (lifeline, taken_cores))
    try:
        yield pool
    except BrokenExecutor:
        raise JobError("a worker was killed; the same command goes on") from None
    finally:
        our_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()


def prepare_worker(lifeline: Connection, taken_cores: "Synchronized[int] | None") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    threading.Thread(target=exit_when_cut, args=(lifeline,), daemon=True).start()
    if taken_cores is not None:
        with taken_cores.get_lock():
            index, taken_cores.value = taken_cores.value, taken_cores.value + 1
        share_a_core_with_children(index)


def share_a_core_with_children(index: int) -> None:
    """Take turns with the teacher, so that its answer is read at once and not line by line."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[index]])
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def exit_when_cut(lifeline: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
