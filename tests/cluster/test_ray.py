"""Jobs on a real Ray cluster. All share two nodes, and this process's connection to them."""

import csv
import json
import os
import shutil
import socket
import sys
import time

import psutil
import pytest

from batchmate.cluster.connection import check_reachable
from batchmate.cluster.pools import connected, open_pool
from batchmate.common.errors import JobError, OptionError
from batchmate.training.trainer.checkpoint import load_checkpoint
from batchmate.training.trainer.history import last_logged_step
from tests.cluster.nodes import addresses, family, is_loopback, kill, two_nodes
from tests.commands import RefusedError, run_here
from tests.processes import FAULTY_COMMAND, running, stop, wait_until
from tests.training.material_data import write_material_data

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="finds workers by their titles"),
    pytest.mark.timeout(1500),
]

GENERATE = ("generate", "--engine", FAULTY_COMMAND, "--shard-size", 200, "--positions", 2400)
GENERATE += ("--seed", 0)


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as nodes, connected(nodes.address):
        yield nodes


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    run_here(*GENERATE, "--workers", 1, "--output", folder)
    return folder


def wait_for(condition):
    """Looking through processes is costly, and starting them is slow."""
    wait_until(lambda: condition() or time.sleep(0.1), seconds=600)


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
        wait_for(lambda: mark.exists() and contents(output) and nodes.busy("run_unit"))
        assert_on_loopback([*nodes.processes(), psutil.Process(driver.pid)])
        kill(nodes.busy("run_unit"))
        mark.unlink()
        finished = len(contents(output))
        wait_for(lambda: mark.exists() and len(contents(output)) > finished)
        stop(driver, "kill")
    wait_for(lambda: not nodes.busy("run_unit"))
    kept = len(contents(output))
    figures = run_here(*command)
    assert 0 < figures["new_positions"] == 2400 - 200 * kept
    assert contents(output) == contents(shards)


def test_a_lost_node_loses_no_shard(nodes, shards, tmp_path):
    command = (*GENERATE, "--output", tmp_path / "out")
    with running(*command, "--cluster", nodes.address, "--json") as driver:
        wait_for(lambda: nodes.busy("run_unit", head=False))
        kill(nodes.processes(head=False))
        nodes.replace_the_second()
        printed, errors = driver.communicate()
    assert json.loads(printed)["new_positions"] == 2400 and "Traceback" not in errors
    assert contents(tmp_path / "out") == contents(shards)


@pytest.mark.parametrize("flags", [("--limit", 14_000), ("--limit", 400, "--nodes", 8)])
def test_score_gives_the_same_figures_and_bytes(nodes, shared, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    shutil.copy(shared / "networks/tinygyal-8.pb", "network.pb")
    data = [f"{shared}/binpack/edge.plain,unit=100", shared / "binpack/small.binpack"]
    command = ("score", *data, "--model", "network.pb", *flags)
    alone = run_here(*command, "--output", "alone")
    spread = run_here(*command, "--output", "spread", "--cluster", nodes.address)
    assert spread | {"positions_per_second": 0} == alone | {"positions_per_second": 0}
    written = contents(tmp_path / "spread", "[es]*")
    assert len(written) == 4 and written == contents(tmp_path / "alone", "[es]*")


def test_selfplay_plays_the_same_games(nodes, tmp_path):
    command = ("selfplay", "--games", 6, "--shard-size", 2, "--nodes", 8, "--max-plies", 20)
    command += ("--seed", 0)
    run_here(*command, "--output", tmp_path / "alone")
    figures = run_here(*command, "--output", tmp_path / "spread", "--cluster", nodes.address)
    assert (figures["games"], figures["shards"]) == (6, 3)
    for pattern in ("*.binpack", "*.side", "*.pgn"):
        assert contents(tmp_path / "spread", pattern) == contents(tmp_path / "alone", pattern) != {}


def test_tune_finds_the_same_values(nodes, tmp_path):
    command = ("tune", "--pairs", 12, "--nodes", 60, "--resign-score", 200, "--seed", 0)
    alone = run_here(*command, "--output", tmp_path / "alone", "--workers", 1)
    spread = run_here(*command, "--output", tmp_path / "spread", "--cluster", nodes.address)
    assert spread["options"] == alone["options"] != alone["starts"]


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


@pytest.fixture(scope="module")
def material_data(tmp_path_factory):
    return write_material_data(tmp_path_factory.mktemp("material_data") / "a.binpack")


@pytest.mark.parametrize("kind", ["gbdt", "forest"])
def test_trees_are_the_same_as_on_one_machine(nodes, material_data, tmp_path, kind):
    command = ("train", material_data, "--kind", kind, "--trees", 12, "--checkpoint-every", 3)
    command += ("--row-rate", "half", "--max-depth", 4)
    run_here(*command, "--output", tmp_path / "alone")
    run_here(*command, "--output", tmp_path / "spread", "--cluster", nodes.address)
    assert contents(tmp_path / "spread", "*.onnx") == contents(tmp_path / "alone", "*.onnx") != {}


def test_a_grid_finds_the_best_trial(nodes, material_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("train", os.path.relpath(material_data), "--kind", "gbdt", "--trees", 5)
    grid = ("--grid", "max-depth=3", "--grid", "learning_rate=0.01, 0.5", "--workers", 1)
    figures = run_here(*command, *grid, "--output", "grid", "--cluster", nodes.address)
    best, worse = figures["trials"]
    assert figures["best"] == {"learning_rate": 0.5, "max_depth": 3}
    assert figures["validation_loss"] == best["validation_loss"] < worse["validation_loss"]
    run_here(*command, "--max-depth", 3, "--learning-rate", 0.5, "--output", "plain")
    assert contents(tmp_path / "grid", "*.onnx") == contents(tmp_path / "plain", "*.onnx") != {}
    assert len((tmp_path / "grid/grid.csv").read_text().splitlines()) == 3


def test_training_on_two_nodes_survives_a_killed_driver(nodes, material_data, tmp_path):
    def step():
        return last_logged_step(tmp_path / "log.csv")

    command = ("train", material_data, "--architecture", "native-8x8", "--batch-size", 64)
    command += ("--shuffle-buffer", 1000, "--validation-size", 500, "--validate-every", 10)
    command += ("--steps", 120, "--learning-rate", 0.02, "--output", tmp_path)
    with running(*command, "--cluster", nodes.address) as driver:
        wait_for(lambda: step() >= 20 or driver.poll() is not None)
        assert driver.poll() is None, driver.stderr.read()
        assert_on_loopback([*nodes.processes(), psutil.Process(driver.pid)])
        assert nodes.busy("RayTrainWorker", head=False)
        stop(driver, "kill")
    wait_for(lambda: not nodes.busy("RayTrainWorker") + nodes.busy("TrainController"))
    state = load_checkpoint(tmp_path / "checkpoint.pt")
    places = [state["reader"], *state["other_readers"]]
    assert [place["settings"]["worker"] for place in places] == [0, 1]
    # The same folder goes on with another number of workers: here, one and no cluster.
    figures = run_here(*command)
    rows = load_checkpoint(tmp_path / "checkpoint.pt")["history"]
    assert rows[: len(state["history"])] == state["history"]
    assert [row["step"] for row in rows] == list(range(10, 121, 10))
    assert figures["validation_loss"] < rows[0]["validation_loss"] - 0.02


def test_improve_plays_trains_and_judges_on_the_cluster(nodes, tmp_path):
    command = ("improve", "--generations", 1, "--games", 4, "--shard-size", 2, "--nodes", 6)
    command += ("--max-plies", 16, "--match-games", 2, "--architecture", "native-8x8")
    command += ("--steps", 2, "--train-batch-size", 16, "--seed", 0)
    alone = run_here(*command, "--output", tmp_path / "alone")
    spread = run_here(*command, "--output", tmp_path / "spread", "--cluster", nodes.address)
    assert (spread["state"], spread["positions"]) == ("finished", alone["positions"])
    (row,) = csv.DictReader((tmp_path / "spread/log.csv").read_text().splitlines())
    assert sum(int(row[name]) for name in ("wins", "draws", "losses")) == 2
    games = contents(tmp_path / "spread", "**/*.binpack")
    assert len(games) == 2 and games == contents(tmp_path / "alone", "**/*.binpack")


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
        wait_for(lambda: mark.exists() or driver.poll() is not None)
        assert mark.exists(), driver.stderr.read()
        processes = family(psutil.Process(driver.pid))
        assert_on_loopback(processes)
        titles = " ".join(word for process in processes for word in process.cmdline())
        # That process is the one that reports usage, and asks cloud metadata services.
        assert "gcs_server" in titles and "dashboard.py" not in titles
        assert stop(driver, "terminate") == "batchmate: interrupted\n"
