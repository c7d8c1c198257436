"""Jobs outlive the built-in network that they began with."""

import filecmp
import shutil
from collections import Counter

import pytest

from batchmate.data.binpack.decoder import Decoder
from batchmate.data.files.reading import read_chunks
from batchmate.model.built_in import DEFAULT
from batchmate.nn.network import load_network
from tests.commands import RefusedError, run_here

PLAY = ("selfplay", "--nodes", 4, "--max-plies", 5, "--shard-size", 2, "--seed", 0)
TRAIN = ("--steps", 1, "--batch-size", 8, "--shuffle-buffer", 50, "--device", "cpu")
IMPROVE = "--games 2 --nodes 4 --max-plies 6 --steps 1 --train-batch-size 8 --match-games 2"


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    run_here(*PLAY, "--games", 8, "--output", folder)
    return folder


@pytest.fixture(scope="module")
def earlier(games, tmp_path_factory):
    """Given this file, a job records what it did for another version's built-in network."""
    folder = tmp_path_factory.mktemp("earlier")
    run_here("train", games, *TRAIN, "--architecture", "native-8x8", "--output", folder / "run")
    return shutil.copy(folder / "run/model.onnx", folder / "default.onnx")


def positions_by_network(path):
    counts = Counter()
    for chunk in read_chunks(path):
        counts[chunk.notes.origin["model_sha256"][:32]] += len(list(Decoder(chunk)))
    return counts


def test_a_new_job_keeps_a_copy(games, tmp_path):
    run_here("score", games, "--output", tmp_path / "out.binpack")
    for folder in (games, tmp_path / "out.binpack.job"):
        assert filecmp.cmp(folder / "default.onnx", DEFAULT, shallow=False)


def test_self_play_goes_on_with_its_copy(earlier, tmp_path):
    run_here(*PLAY, "--games", 1, "--model", earlier, "--output", tmp_path)
    shutil.copy(earlier, tmp_path)
    assert run_here(*PLAY, "--games", 2, "--output", tmp_path)["new_games"] == 1
    digest = load_network(earlier).digest[:32]
    assert positions_by_network(tmp_path / "shard-000000.binpack") == {digest: 10}


def test_self_play_without_a_copy_says_which_network_played_what(earlier, tmp_path):
    run_here(*PLAY, "--games", 3, "--model", earlier, "--output", tmp_path)
    journal = tmp_path / ".shard-000001.games"  # The first release did not name the network there.
    journal.write_text(journal.read_text().rpartition(', "network"')[0] + "}")
    assert run_here(*PLAY, "--games", 6, "--output", tmp_path)["new_games"] == 3
    old, new = (load_network(path).digest[:32] for path in (earlier, None))
    shards = map(positions_by_network, sorted(tmp_path.glob("*.binpack")))
    assert list(shards) == [{old: 10}, {old: 5, new: 5}, {new: 10}]


def test_a_users_own_network_is_never_swapped_for_the_built_in_one(earlier, tmp_path):
    own = shutil.copy(earlier, tmp_path / "own.onnx")
    run_here(*PLAY, "--games", 1, "--model", own, "--output", tmp_path / "games")
    with pytest.raises(RefusedError, match=r"own\.onnx that differs"):
        run_here(*PLAY, "--games", 2, "--output", tmp_path / "games")


@pytest.mark.parametrize("command", ["score", "train"])
def test_a_job_that_cannot_mix_networks_names_the_file(games, earlier, tmp_path, command):
    if command == "score":
        start, flag, built_in = (command, games, "--output", tmp_path), "--model", ()
    else:
        start = (command, games, *TRAIN, "--output", tmp_path)
        flag, built_in = "--init", ("--init", "default")
    loss = "value_loss" if command == "score" else "validation_loss"
    expected = run_here(*start, flag, earlier)[loss]
    with pytest.raises(RefusedError, match=rf"give {flag} that .*model/default\.onnx"):
        run_here(*start, *built_in)
    shutil.copy(earlier, tmp_path)
    assert run_here(*start, *built_in)[loss] == expected
    assert run_here(*start, *built_in, "--force")[loss] != expected
    assert filecmp.cmp(tmp_path / "default.onnx", DEFAULT, shallow=False)


def test_improve_goes_on_from_its_own_start(earlier, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    improve = ("improve", *IMPROVE.split(), "--device", "cpu", "--output", tmp_path, "--init")
    first = run_here(*improve, earlier, "--generations", 1)
    second = run_here(*improve, "default", "--generations", 2)
    assert (second["generations"], second["seed"]) == (2, first["seed"])
    assert load_network(tmp_path / "model.onnx").metadata == load_network(earlier).metadata
