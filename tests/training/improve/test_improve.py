"""`batchmate improve`, and training on visit counts. All share this process's PyTorch."""

import csv
import json
import shutil
import zipfile

import chess
import pytest

from batchmate.arena.match.standing import PairResult, Standing
from batchmate.board.game import Game
from batchmate.common.job import Job
from batchmate.data import DataSet
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.visits import pack_counts, visit_notes
from batchmate.data.files.writing import write_chunks
from batchmate.nn.evaluator import Evaluator
from batchmate.training.baseline_match import BaselineMatch, play_baseline_match
from batchmate.training.improve import loop, record
from batchmate.training.selfplay.files import ShardFiles
from batchmate.training.selfplay.runner import NetworkSpec
from batchmate.training.selfplay.settings import Hardware
from batchmate.training.trainer import history
from batchmate.training.trainer import loop as trainer
from batchmate.training.trainer.inputs import TrainingInputs
from batchmate.training.trainer.settings import FINE_TUNING_RATE, NetworkSettings, RunOptions
from tests.commands import RefusedError, run_here
from tests.conftest import ROOT
from tests.plots import saved_plots, series_in
from tests.training.material_data import write_material_data

SMALL = (
    "--architecture native-8x8 --games 3 --nodes 6 --max-plies 16 --steps 2 --train-batch-size 16 "
    "--match-games 2 --device cpu --seed 0"
)


@pytest.fixture
def no_plots(monkeypatch):
    """They would take most of these tests' time."""
    monkeypatch.setattr(history, "plot", lambda *_: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def improve(tmp_path, no_plots):
    def run(text, output="run"):
        return run_here("improve", *SMALL.split(), *text.split(), "--output", tmp_path / output)

    return run


def log_of(folder):
    with (folder / "log.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def model_of(folder, generation):
    return folder / f"generation-{generation:04}" / "training" / "model.onnx"


@pytest.mark.parametrize("architecture", ["native-16x16", "residual-1x8"])
@pytest.mark.usefixtures("no_plots")
def test_visit_counts_are_the_policy_target(tmp_path, architecture):
    """Promotions and castling are where the order of moves could go wrong."""
    fen = "4k3/1P6/8/8/8/8/8/R3K2R w KQ - 0 1"
    counts = {"b7b8q": 40, "b7b8n": 10, "e1g1": 30, "e1c1": 5, "h1h8": 15}
    encoder, row = Encoder(), sorted(move.uci() for move in chess.Board(fen).legal_moves)
    encoder.add(Game(fen), "b7b8q", 900, 1)
    encoder.add(Game(), "g1f3", 0, 0)
    packed = pack_counts([counts.get(move, 0) for move in row]) + pack_counts([])
    chunk = Chunk(encoder.finish()[0] * 50, Notes(100, None, visit_notes(packed * 50)))
    write_chunks(tmp_path / "a.binpack", [chunk])
    settings = NetworkSettings(
        architecture=architecture, steps=80, batch_size=32, learning_rate=0.03, policy_weight=1
    )
    sources = TrainingInputs([DataSet(tmp_path / "a.binpack")])
    trainer.train(sources, tmp_path / "run", settings, RunOptions(device="cpu"))
    with Evaluator(tmp_path / "run" / "model.onnx", provider="cpu") as evaluator:
        searched, labelled = evaluator.evaluate([chess.Board(fen), chess.Board()])
    for move, prior in searched.policy.items():
        assert prior == pytest.approx(counts.get(move.uci(), 0) / 100, abs=0.05)
    assert labelled.policy[chess.Move.from_uci("g1f3")] > 0.9


def test_only_winners_are_promoted_and_the_window_moves(improve, tmp_path, monkeypatch):
    # Each promotion is followed by the match that measures it.
    results, matches, trained = [[2, 1], [1, 1], [1, 1], [2, 2], [2, 1]], [], []
    seeds = set()
    real_train = trainer.train

    def match(asked, progress):
        matches.append([model.path for model in asked.models])
        seeds.add(asked.seed)
        standing = Standing()
        standing.add(PairResult(0, results.pop(0), [], ""))
        return standing

    def spy(sources, *rest):
        trained.append(sources)
        return real_train(sources, *rest)

    monkeypatch.setattr(loop, "play_baseline_match", match)
    monkeypatch.setattr(trainer, "train", spy)
    run, fixed = tmp_path / "run", write_material_data(tmp_path / "fixed.binpack", games=2)
    flags = f"--window 2 --data {fixed},weight=0.5"
    figures = improve(f"{flags} --generations 2")
    assert (figures["promotions"], figures["best_generation"]) == (1, 1)
    assert (run / "model.onnx").read_bytes() == model_of(run, 1).read_bytes()
    assert (run / "generation-0001" / "games").exists()

    figures = improve(f"{flags} --generations 3 --drop-old-data")
    assert (run / "model.onnx").read_bytes() == model_of(run, 3).read_bytes()
    assert [row["promoted"] for row in log_of(run)] == ["True", "False", "True"]
    assert figures["elo"] == pytest.approx(190.85, abs=0.1)  # 75%, and nothing for the first
    assert [float(row["elo"]) for row in log_of(run)] == pytest.approx([0, 0, figures["elo"]])
    assert matches[3] == matches[4] == [model_of(run, 3), model_of(run, 1)]
    assert len(seeds) == 5
    assert trained[2].init == model_of(run, 1)
    *window, last = trained[2].training
    assert [one.files[0].parts[-3] for one in window] == ["generation-0002", "generation-0003"]
    assert (sum(one.weight for one in window), last.weight) == (pytest.approx(1), 0.5)
    assert [path.parent.name for path in run.glob("*/games")] == ["generation-0003"]
    assert fixed.exists()


def test_a_stop_at_any_stage_changes_nothing(improve, tmp_path, monkeypatch):
    expected = improve("--generations 1", "unbroken")

    def die(*_):
        raise RefusedError("killed")

    def die_after_saving(job, rows, save=record.save_generations):
        save(job, rows)
        die()

    for stage in [
        (loop.ImprovementLoop, "_show", die),
        (ShardFiles, "publish", die),
        (trainer, "save_checkpoint", die),
        (loop, "play_baseline_match", die),
        (record, "save_generations", die),
        (record, "save_generations", die_after_saving),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(*stage)
            with pytest.raises(RefusedError, match="killed"):
                improve("--generations 1")
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    assert improve("--generations 1", "moved") == expected | {"model": str(moved / "model.onnx")}
    for name in ("model.onnx", "log.csv", "generation-0001/training/model.onnx"):
        assert (moved / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_the_gate_tells_the_stronger_network(improve, tmp_path):
    assert improve("--hours 0")["state"] == "out of time"
    weak, strong = NetworkSpec.at(tmp_path / "run" / "model.onnx"), NetworkSpec.at(None)

    def score(*models):
        return play_baseline_match(BaselineMatch(models, range(3), 30, 200, Hardware())).score

    assert score(strong, weak) == 1 - score(weak, strong) > 0.8
    assert score(weak, weak) == 0.5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--match-games 3", "pairs"),
        ("--gate 0.4", "gate must be"),
        ("--init default", "--architecture cannot be"),
        ("--data gone.binpack", "gone.binpack"),
        ("--book gone.pgn", "gone.pgn"),
        ("--device abacus", "--device"),
        ("--search CPuct", "CPuct must be"),
    ],
)
def test_bad_input_leaves_nothing(improve, tmp_path, flags, cause):
    with pytest.raises(RefusedError, match=cause):
        improve(flags)
    assert not (tmp_path / "run").exists()


def test_the_first_version_goes_on(improve, tmp_path):
    zipfile.ZipFile(ROOT / "tests/fixtures/improve-v1.zip").extractall(tmp_path / "run")
    with pytest.raises(RefusedError, match="window 4, not 3"):
        improve("--window 3")
    assert improve("--generations 2")["generations"] == 2
    assert log_of(tmp_path / "run")[0]["positions"] == "48"


def test_promotions_of_the_first_version_are_measured_afresh(improve, tmp_path):
    """Here the promoted network is the start itself, so its 300 Elo were luck."""
    run = tmp_path / "run"
    zipfile.ZipFile(ROOT / "tests/fixtures/improve-v1.zip").extractall(run)
    job = json.loads((run / "job.json").read_text())
    job["state"]["generations"][0] |= {"promoted": True, "best_generation": 1, "elo": 300}
    (run / "job.json").write_text(json.dumps(job))
    model_of(run, 1).parent.mkdir()
    shutil.copy(run / "generation-0000" / "model.onnx", model_of(run, 1))
    figures = improve("--generations 1")
    assert figures["promotions"] == 1
    assert figures["elo"] == float(log_of(run)[0]["elo"]) == 0


def test_a_record_of_the_second_version_opens(tmp_path):
    saved = json.loads((ROOT / "tests/fixtures/improve-v2.json").read_text())
    rows = record.load_generations(Job(tmp_path, tmp_path, saved, resumed=True))
    assert [row.gain for row in rows] == pytest.approx([136.97, 107.54], abs=0.01)


def test_a_trained_start_gets_a_safe_rate(tmp_path, no_plots):
    run_here("improve", "--init", "default", "--hours", 0, "--output", tmp_path)
    settings = json.loads((tmp_path / "job.json").read_text())["settings"]
    assert settings["learning_rate"] == FINE_TUNING_RATE


def test_the_plot_shows_the_best_and_each_candidate(tmp_path):
    rows = [
        record.Generation(number, promoted, 1, 40.0, candidate_elo, 15.0, *[0] * 9)
        for number, promoted, candidate_elo in [(1, True, 70.0), (2, False, 10.0)]
    ]
    with saved_plots() as plots:
        record.plot_elo(tmp_path / "elo.png", rows)
    assert series_in(plots["Elo above the start"], tmp_path / "elo.png") == {
        "best": {0: 0, 1: 40, 2: 40},
        "promoted": {1: 70},
        "not promoted": {2: 10},
    }
