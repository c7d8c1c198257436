"""Joining a Ray cluster, or starting a private one that never leaves the loopback interface."""

import logging
import os
import re
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, Self

import ray
from ray.exceptions import RayError, RayTaskError

from batchmate.cluster import LOCAL
from batchmate.common.cores import usable_cores
from batchmate.common.errors import JobError, OptionError

CONNECT_SECONDS = 10
RETRIES = 5  # after a worker's death; a unit that kills every worker must not go round for ever
NO_TPUS = {"TPU": 0}  # Ray would ask Google's metadata service about any that it found.
# Even with the dashboard and usage reporting off, Ray starts the dashboard's process, which asks
# three cloud metadata services where it is. Given a port that cannot exist, Ray does without it.
NO_DASHBOARD = {"include_dashboard": False, "dashboard_port": 65536}
LOCAL_STORE_BYTES = 512 << 20  # Little goes through Ray's object store: data is read from files.


@contextmanager
def connection(cluster: str) -> Iterator[None]:
    # Ray prints the news of a dead worker or node on stdout, which is for results.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        if ray.is_initialized():
            yield
            return
        if cluster.lower() == LOCAL:
            folder = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
            options = private_options(stack.enter_context(folder))
        else:
            check_reachable(cluster)
            options = {"address": cluster}
        stack.callback(ray.shutdown)
        start(cluster, options)
        yield


def private_options(folder: str) -> dict[str, Any]:
    if "RAY_AUTH_TOKEN_PATH" not in os.environ:  # Ray would leave a token in the home folder.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    return {
        "address": LOCAL,
        "num_cpus": usable_cores(),
        "resources": NO_TPUS,
        "object_store_memory": LOCAL_STORE_BYTES,
        "_temp_dir": folder,
        **NO_DASHBOARD,
    }


def check_reachable(address: str) -> None:
    """Ray itself would try for minutes."""
    found = re.fullmatch(r"\[?([^\[\]/\s]+?)\]?:([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise OptionError(f"--cluster is local, or the head node's HOST:PORT; got {address!r}")
    try:
        socket.create_connection((found[1], int(found[2])), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise JobError(f"no Ray cluster answers at {address}: {error}") from None


def start(cluster: str, options: dict[str, Any]) -> None:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(**options, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:
        hint = "" if options["address"] == LOCAL else "; run this on one of its nodes"
        raise JobError(f"cannot use Ray at {cluster}{hint}: {error}") from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


class WorkerResources(NamedTuple):
    """What one worker takes."""

    cpus: int
    gpus: int

    @classmethod
    def on_this_cluster(cls, threads: int, *, gpu: bool) -> Self:
        return cls(threads, int(gpu and any(node.get("GPU") for node in node_resources())))

    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}

    def room_by_node(self) -> list[int]:
        """How many workers each live node can hold."""
        return [
            int(min(node.get(name, 0) // need for name, need in self.resources().items() if need))
            for node in node_resources()
        ]

    def require_room(self) -> None:
        if not any(self.room_by_node()):
            raise JobError(
                f"no node of the cluster has {self.cpus} cores{' and a GPU' * self.gpus}; "
                "lower --threads, or give --workers to wait for nodes to join"
            )


def node_resources() -> list[dict[str, float]]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return [node["Resources"] for node in nodes if node["Alive"]]


def require_shared(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise JobError(
                f"the node {socket.gethostname()} cannot see {path}; "
                "use a folder that every node has at the same path"
            )


def own_error(error: BaseException) -> BaseException:
    """A worker's exception as it was raised, and Ray's own as one line."""
    if isinstance(error, RayTaskError):
        return own_error(error.cause)
    if isinstance(error, RayError):
        reason = str(error).strip().partition("\n")[0]
        return JobError(f"Ray gave up, and the same command goes on from here: {reason}")
    return error
