"""A real Ray cluster of two nodes on loopback, and ways to look at its processes."""

import contextlib
import ipaddress
import os
import secrets
import tempfile
from unittest import mock

import psutil

from batchmate.cluster.connection import NO_DASHBOARD, NO_TPUS, node_resources
from tests.processes import is_alive, wait_until

# A dead node is given up in about 5 s, where it would take half a minute.
IMPATIENT = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}
NODE = {"num_cpus": 1, "resources": NO_TPUS, "include_log_monitor": False}


class Nodes:
    def __init__(self, cluster):
        self._cluster, self.address = cluster, cluster.address

    def processes(self, *, head=True):
        nodes = self._cluster.list_all_nodes() if head else self._cluster.worker_nodes
        started = [process for node in nodes for _, process in node.live_processes()]
        return [each for process in started for each in family(psutil.Process(process.pid))]

    def busy(self, title, *, head=True):
        """The workers that are running a task or an actor of that name."""
        found = []
        for process in self.processes(head=head):
            with contextlib.suppress(psutil.Error):
                if f"ray::{title}" in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def replace_the_second(self):
        """It has been killed, and later tests need two nodes."""
        self._cluster.worker_nodes.clear()
        wait_until(lambda: len(node_resources()) == 1)
        self._cluster.add_node(**NODE)


def family(process):
    return [process, *process.children(recursive=True)]


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(is_alive, processes)))


@contextlib.contextmanager
def two_nodes():
    """Each has one core. The folder's name is short, as those of Ray's sockets must be."""
    from ray.cluster_utils import Cluster  # only after Batchmate has told Ray to keep to loopback

    with (
        tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, RAY_TMPDIR=folder, RAY_AUTH_TOKEN=secrets.token_hex(32)),
    ):
        # Dozens of processes import Ray, and each would compile it again.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # Ray would put its workers behind the very test that waits for them.
        os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
        cluster = Cluster()
        try:
            cluster.add_node(
                **NODE, **NO_DASHBOARD, no_monitor=True, _system_config=dict(IMPATIENT)
            )
            cluster.add_node(**NODE)
            yield Nodes(cluster)
        finally:
            started = Nodes(cluster).processes()
            cluster.shutdown()
            kill(started)


def addresses(processes):
    """The hosts that they listen on, and those that they are connected to."""
    listening, connected = set(), set()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            for each in process.net_connections("inet"):
                if each.raddr:
                    connected.add(each.raddr.ip)
                else:
                    listening.add(each.laddr.ip)
    return listening, connected


def is_loopback(host):
    return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
