"""Jobs on a real Ray cluster. All share two nodes, and this process's connection to them."""

import shutil
import socket
import sys

import psutil
import pytest

from batchmate.common.errors import JobError, OptionError
from batchmate.training.cluster.connection import check_reachable
from batchmate.training.cluster.pools import connected, open_pool
from tests.cluster.nodes import addresses, family, is_loopback, kill, two_nodes
from tests.commands import RefusedError, run_here
from tests.processes import FAULTY_COMMAND, running, stop, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds workers by their titles")

GENERATE = ("generate", "--engine", FAULTY_COMMAND, "--shard-size", 200, "--positions", 2400)


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as nodes, connected(nodes.address):
        yield nodes


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    run_here(*GENERATE, "--workers", 1, "--output", folder)
    return folder


def contents(folder, pattern="*.binpack"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def assert_on_loopback(processes):
    listening, connections = addresses(processes)
    assert listening and all(map(is_loopback, listening | connections)), listening | connections


def hanging_once(mark):
    """A teacher that finds no `mark` makes it, and hangs."""
    return ("--option", "Fault=hang", "--option", f"Once={mark}", "--timeout", 600)


def test_generate_survives_a_killed_worker_and_a_killed_driver(nodes, shards, tmp_path):
    output, mark = tmp_path / "out", tmp_path / "hung"
    command = (*GENERATE, *hanging_once(mark), "--output", output, "--cluster", nodes.address)
    with running(*command) as driver:
        wait_until(lambda: mark.exists() and contents(output) and nodes.busy("run_unit"))
        assert_on_loopback([*nodes.processes(), psutil.Process(driver.pid)])
        kill(nodes.busy("run_unit"))
        mark.unlink()
        finished = len(contents(output))
        wait_until(lambda: mark.exists() and len(contents(output)) > finished)
        stop(driver, "kill")
    wait_until(lambda: not nodes.busy("run_unit"))
    kept = len(contents(output))
    figures = run_here(*command)
    assert 0 < figures["new_positions"] == 2400 - 200 * kept
    assert contents(output) == contents(shards)


def test_score_gives_the_same_figures_and_bytes(nodes, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    shutil.copy(shared / "networks/tinygyal-8.pb", "network.pb")
    data = [shared / "binpack/edge.plain", shared / "binpack/small.binpack"]
    command = ("score", *data, "--model", "network.pb", "--limit", 14_000)
    alone = run_here(*command, "--output", "alone")
    spread = run_here(*command, "--output", "spread", "--cluster", nodes.address)
    assert spread | {"positions_per_second": 0} == alone | {"positions_per_second": 0}
    written = contents(tmp_path / "spread", "[es]*")
    assert len(written) == 4 and written == contents(tmp_path / "alone", "[es]*")


def test_what_goes_wrong_on_a_worker_is_one_line(nodes, shards, tmp_path):
    command = ("score", shards, "--cluster", nodes.address)
    with pytest.raises(RefusedError, match="precision must be one of"):
        run_here(*command, "--precision", "fp64")
    with pytest.raises(RefusedError, match="no node of the cluster has 3 cores"):
        run_here(*command, "--threads", 3)
    with (
        open_pool(nodes.address, shared=[tmp_path / "absent"]) as pool,
        pytest.raises(JobError, match=r"cannot see .*absent"),
    ):
        list(pool.in_order(str, [0]))


def test_a_wrong_address_is_refused_at_once():
    with socket.socket() as deaf, pytest.raises(JobError, match="no Ray cluster answers"):
        deaf.bind(("127.0.0.1", 0))
        check_reachable(f"127.0.0.1:{deaf.getsockname()[1]}")
    for address in ("", "auto", "ray://127.0.0.1:10001", "127.0.0.1:99999"):
        with pytest.raises(OptionError, match="HOST:PORT"):
            check_reachable(address)


def test_a_local_cluster_stays_on_loopback_and_ends_with_its_command(tmp_path):
    mark = tmp_path / "hung"
    command = (*GENERATE, *hanging_once(mark), "--workers", 1, "--output", tmp_path / "out")
    with running(*command, "--cluster", "local") as driver:
        wait_until(lambda: mark.exists() or driver.poll() is not None)
        assert mark.exists(), driver.stderr.read()
        processes = family(psutil.Process(driver.pid))
        assert_on_loopback(processes)
        titles = " ".join(word for process in processes for word in process.cmdline())
        # That process is the one that reports usage, and asks cloud metadata services.
        assert "gcs_server" in titles and "dashboard.py" not in titles
        assert stop(driver, "terminate") == "batchmate: interrupted\n"


def test_a_lost_node_loses_no_shard(nodes, shards, tmp_path):
    """This comes last, as it leaves one node."""
    command = (*GENERATE, "--output", tmp_path / "out")
    with running(*command, "--cluster", nodes.address) as driver:
        wait_until(lambda: nodes.busy("run_unit", head=False))
        kill(nodes.processes(head=False))
        assert driver.wait() == 0
    assert contents(tmp_path / "out") == contents(shards)
