"""`batchmate train --kind gbdt` and `--kind forest`."""

import json
import zipfile
from collections import Counter
from pathlib import Path

import chess
import chess.engine
import numpy as np
import onnx
import pytest
import xgboost
from matplotlib.image import imread

import batchmate
from batchmate.data import DataSet
from batchmate.data.files.writing import write_chunks
from batchmate.data.loader import blocks
from batchmate.nn.families.trees.features import FEATURES
from batchmate.training.trees import examples
from batchmate.training.trees.ensemble import Ensemble
from batchmate.training.trees.settings import TreeSettings
from tests.commands import RefusedError, run_here
from tests.conftest import ROOT
from tests.data.helpers import random_chunk
from tests.nn.families.test_tree_features import features_of
from tests.plots import saved_plots, series_in
from tests.training.material_data import write_material_data

QUEEN_HANGS = chess.Board("rnb1kbnr/pppp1ppp/8/4p1q1/3PP3/8/PPP2PPP/RNBQKBNR w KQkq - 1 3")
QUEEN_UP = chess.Board("rnb1kbnr/pppp1ppp/8/4p3/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 5")
BOARDS = [chess.Board(), QUEEN_HANGS, QUEEN_UP, chess.Board("8/5k2/8/8/1P6/8/5K2/7r w - - 0 1")]
COMPLETE = {"objective": "regression", "score_scale": 200.0}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    return {
        "a": write_material_data(folder / "a.binpack"),
        "b": write_material_data(folder / "b.binpack", seed=1, games=6),
        "doubled": write_material_data(folder / "doubled.binpack", pawn=200),
        "wrong": write_material_data(folder / "wrong.binpack", seed=3, games=6, sign=-1),
    }


@pytest.fixture
def train(sets, tmp_path, monkeypatch):
    """Words that name a set become its path. A later flag overrides an earlier one."""
    monkeypatch.chdir(tmp_path)

    def run(text, output="run", *, plots=False):
        words = [sets.get(word, word) for word in f"--kind gbdt --trees 6 {text}".split()]
        with monkeypatch.context() as patch:
            if not plots:  # They take longer than the trees.
                patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
            return run_here("train", *words, "--output", output)

    return run


def blocks_of(folder):
    return sorted(Path(folder, "trees").glob("*.json"))


def trees_of(folder):
    models = [json.loads(path.read_bytes())["learner"] for path in blocks_of(folder)]
    return [tree for model in models for tree in model["gradient_booster"]["model"]["trees"]]


def leaf_depths(tree, node=0):
    children = [tree[side][node] for side in ("left_children", "right_children")]
    if children[0] < 0:
        return [0]
    return [depth + 1 for child in children for depth in leaf_depths(tree, child)]


def content(figures):
    return Path(figures["model"]).read_bytes()


def test_it_beats_material_on_held_out_games_and_the_engine_plays_with_it(train, shared, sets):
    data = f"{shared / 'binpack/small.binpack'} --unit 208 --holdout 0.1 --validation-size 5000"
    with saved_plots() as plots:
        flags = "--trees 40 --max-memory 16 --max-depth 5 --search CPuct=3"
        figures = train(f"{data} {flags}", plots=True)
    assert figures["value_error"] < 0.9 * figures["material_error"]
    assert figures["positions"] == (16 << 20) // examples.BYTES_A_POSITION["regression"]
    assert "material" in next(iter(figures["importance"]))
    assert sum(figures["importance"].values()) == pytest.approx(1)
    drawn = series_in(plots.pop("loss"), "run/loss.png")["validation loss"]
    assert drawn[figures["best_step"]] == figures["validation_loss"]
    (bars,) = plots.values()
    assert max(bar.get_width() for bar in bars.patches) == max(figures["importance"].values())
    assert imread("run/importance.png").std() > 0.05
    with batchmate.Evaluator(figures["model"]) as evaluator:
        assert evaluator.network.family == "trees"
        assert evaluator.network.metadata["search.CPuct"] == "3.0"
        assert evaluator.network.metadata["search.PolicyTemperature"] == "1"
        policy = evaluator.evaluate(QUEEN_HANGS).policy
    assert policy[chess.Move.from_uci("c1g5")] > 0.5
    assert policy[chess.Move.from_uci("f1a6")] < policy[chess.Move.from_uci("f1e2")] / 4
    with batchmate.Engine(figures["model"]) as engine:
        assert engine.play(QUEEN_HANGS, chess.engine.Limit(nodes=300)).move.uci() == "c1g5"
    scored = run_here("score", sets["b"], "--model", figures["model"])
    assert scored["policy_accuracy"] > 0.2 and scored["result_accuracy"] > 0.9


def test_the_material_count_is_a_fair_rival(train):
    """Where material alone decides, it must be all but perfect."""
    assert train("a --trees 1")["material_error"] < 0.01


@pytest.mark.parametrize("objective", ["regression", "wdl"])
@pytest.mark.parametrize("kind", ["gbdt", "forest"])
def test_the_export_agrees_with_xgboost(train, kind, objective):
    figures = train(f"a --kind {kind} --objective {objective} --trees 10 --checkpoint-every 4")
    assert figures["trees"] == 10 and figures["export_error"] < 1e-4
    rows = [list(features_of(board).values()) for board in BOARDS]
    matrix = xgboost.DMatrix(np.array(rows), feature_names=list(FEATURES))
    parts = np.array(
        [xgboost.Booster(model_file=path).predict(matrix) for path in blocks_of("run")]
    )
    with batchmate.Evaluator(figures["model"]) as evaluator:
        found = evaluator.evaluate(BOARDS)
    sums = np.average(parts, 0, [4, 4, 2]) if kind == "forest" else parts.sum(0)
    if objective == "wdl":
        shares = sums if kind == "forest" else np.exp(sums)
        expected = shares / shares.sum(1, keepdims=True)
        assert np.array([each.wdl for each in found]) == pytest.approx(expected, abs=1e-4)
        assert found[0].wdl[1] > 0.5
    else:
        expected = sums if kind == "forest" else np.tanh(sums)
        assert [each.q for each in found] == pytest.approx(expected, abs=1e-4)
    assert found[2].q > 0.3 > -0.2 > found[3].q


def test_a_wrong_export_is_not_written(train, monkeypatch):
    whole = Ensemble.join
    monkeypatch.setattr(Ensemble, "join", lambda parts, *_: whole(parts, [1.01] * len(parts)))
    with pytest.raises(RefusedError, match="ONNX and XGBoost differ"):
        train("a")
    assert not Path("run/model.onnx").exists()


def test_limits_shape_the_trees(train):
    def grown(flags):
        train(f"a --holdout 0 --trees 2 --end-lambda 0.5 --force {flags}")
        return trees_of("run")

    by_level = leaf_depths(grown("--max-depth 0 --max-leaves 6 --min-samples 1")[0])
    by_leaf = leaf_depths(grown("--growth leaf --max-leaves 6 --min-samples 1")[0])
    assert len(by_level) == len(by_leaf) == 6 and max(by_level) == 3 and by_level != by_leaf
    assert max(leaf_depths(grown("--max-depth 2")[0])) == 2
    for tree in grown("--min-samples 300"):
        assert tree["sum_hessian"][0] > 3000 and 300 <= min(tree["sum_hessian"]) < 600
    assert min(gain for gain in grown("--min-gain 5")[0]["loss_changes"] if gain) >= 5
    assert min(gain for gain in grown("")[0]["loss_changes"] if gain) < 5
    assert grown("--row-rate third")[0]["sum_hessian"][0] == pytest.approx(1050, rel=0.15)
    roots = {tree["split_indices"][0] for tree in grown("--trees 8 --feature-rate log2")}
    assert len(roots) > 3
    slow, quick = (grown(f"--learning-rate {rate} --max-depth 1")[0] for rate in (0.1, 0.4))
    assert quick["split_conditions"][1] == pytest.approx(4 * slow["split_conditions"][1])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        *[("all", 64), ("Half", 32), ("0.25", 16), ("sqrt", 8), ("log2", 6), ("auto", 64)],
        *[(text, 64 / 3) for text in ("third", "onethird", "a third", "one-third")],
        *[(text, 128 / 3) for text in ("two-thirds", "twothirds", "two_thirds")],
        ("1e-2", 0.64),
    ],
)
def test_words_for_a_share(text, count):
    assert TreeSettings(feature_rate=text).share_of_features(64) * 64 == pytest.approx(count)


def test_a_forest_draws_fewer_features_by_itself():
    assert TreeSettings(kind="forest").share_of_features(64) == 1 / 3
    assert TreeSettings(kind="forest", objective="wdl").share_of_features(64) == 1 / 8


def test_sets_are_mixed_by_weight_and_in_one_unit(train, sets):
    weighted = [DataSet(sets["a"], weight=1), DataSet(sets["b"], weight=3)]
    weighted[1].unit = 50  # to tell its records by
    records = examples.training_records(weighted, TreeSettings(**COMPLETE))
    assert 3000 < len(records) <= 46 * 80
    assert Counter(records["unit"].tolist())[50] / len(records) == pytest.approx(0.75, abs=0.06)
    assert content(train("a")) == content(train("doubled", "doubled"))


@pytest.mark.parametrize("weight", [None, 1])
@pytest.mark.parametrize("bytes_read", [1 << 28, 1 << 15])
def test_data_past_the_cap_is_sampled_from_end_to_end(tmp_path, monkeypatch, weight, bytes_read):
    """A game's score is its place in the file, which is many times the reader's window."""
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 4000)
    monkeypatch.setattr(examples, "LEAST_BYTES_READ", bytes_read)
    monkeypatch.setattr(examples, "BYTES_READ_A_POSITION", 1)
    write_chunks(tmp_path / "a.binpack", map(random_chunk, range(200)))
    settings = TreeSettings(max_memory=1, skip_filler=False, **COMPLETE)
    records = examples.training_records([DataSet(tmp_path / "a.binpack", weight)], settings)
    assert len(records) == (1 << 20) // examples.BYTES_A_POSITION["regression"]
    assert np.bincount(records["score"] // 250) / len(records) == pytest.approx(
        [0.25] * 4, abs=0.06
    )


def test_an_unknown_result_is_no_draw(sets):
    settings = TreeSettings(objective="wdl", score_scale=200.0, end_lambda=0.5)
    records = examples.training_records([DataSet(sets["b"])], settings)
    records["result"] = 1
    records["result"][::2], records["flags"][::2] = 0, records["flags"][::2] | 32
    wins, draws, losses = examples.targets(records, settings)[::2].T
    assert not draws.any()  # as among the known results
    assert wins - losses == pytest.approx(examples.labelled_q(records[::2], settings), abs=1e-6)


def test_more_trees_extend_a_run_and_the_start_competes(train):
    train("a --trees 5 --checkpoint-every 3")
    longer = train("a --trees 9 --checkpoint-every 3")
    assert content(longer) == content(train("a --trees 9 --checkpoint-every 3", "unbroken"))
    spoilt = train("wrong --validation-data b --init run/model.onnx", "spoilt")
    assert (spoilt["best_step"], spoilt["trees"]) == (0, longer["trees"])


def test_early_stopping_keeps_the_best_trees(train):
    figures = train("a --validation-data wrong --trees 50 --validate-every 2 --patience 3")
    assert (figures["steps"], figures["trees"], figures["stopped_early"]) == (8, 2, True)
    assert train("a --trees 99 --validate-every 2 --tolerance 0.02", "slowing")["steps"] < 30


@pytest.mark.parametrize("kind", ["gbdt", "forest"])
def test_a_run_goes_on_from_its_checkpoints(train, kind):
    command = f"a --kind {kind} --checkpoint-every 2 --row-rate half --feature-rate sqrt"
    unbroken = content(train(command))
    first, second, third = blocks_of("run")
    written = first.stat().st_mtime_ns
    third.unlink()
    for damage in (b"", second.read_bytes()[:999], b"{}"):
        second.write_bytes(damage)
        with pytest.raises(RefusedError, match=r"000004\.json is damaged; delete it"):
            train(command)
    second.unlink()
    assert content(train(command)) == unbroken and first.stat().st_mtime_ns == written
    with pytest.raises(RefusedError, match="seed 0, not 1"):
        train(f"{command} --seed 1")
    assert content(train(f"{command} --seed 1 --force")) != unbroken


@pytest.mark.parametrize("kind", ["gbdt", "forest"])
def test_going_on_from_a_model_is_like_growing_more(train, kind):
    usual = f"a --kind {kind} --checkpoint-every 3"
    whole = train(f"{usual} --objective wdl --trees 9", "whole")
    first = train(f"{usual} --objective wdl --trees 6 --search CPuct=3", "first")
    more = train(f"{usual} --trees 3 --init first/model.onnx", "more")
    assert more["trees"] == 9 and more["validation_loss"] != first["validation_loss"]
    assert more["validation_loss"] == pytest.approx(whole["validation_loss"], rel=1e-4)
    assert batchmate.Evaluator(more["model"]).network.metadata["search.CPuct"] == "3.0"
    with pytest.raises(RefusedError, match=f"only with --kind {kind} --objective wdl"):
        train(f"{usual} --objective regression --init first/model.onnx")
    with pytest.raises(RefusedError, match="is an input"):
        train(f"{usual} --init first/model.onnx --force", "first")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kind tree", "network, gbdt or forest"),
        ("--kind network --max-depth 3", "--max-depth does not go with --kind network"),
        ("--batch-size 64", "--batch-size does not go with --kind gbdt"),
        ("--device cuda", "on the CPU"),
        ("--objective rank", "regression or wdl"),
        ("--feature-rate most", "sqrt"),
        ("--row-rate 0", "above 0"),
        ("--row-rate -0.5", "above 0"),
        ("--tolerance inf", "finite"),
        ("--max-depth 0", "both be unlimited"),
        ("--kind forest --learning-rate 0.1", "mean of its trees"),
        ("--init default", "this is a network"),
        ("--workers 2", "goes with --cluster"),
        ("--grid colour=1,2", "FLAG=A,B,C"),
        ("--grid max-depth", "FLAG=A,B,C"),
        ("--grid max-depth=3,deep", "max-depth.*integer"),
        ("--grid max-depth=3,99", "max-depth.*64"),
        ("--grid growth=leaf,../up", "depth or leaf"),
        ("--grid holdout=0.1,0.2", "would not compare"),
    ],
)
def test_bad_requests_get_one_line_and_no_folder(train, flags, message):
    with pytest.raises(RefusedError, match=message):
        train(f"a {flags}")
    assert not Path("run").exists()


def test_version_1_models_and_folders_open(train):
    with zipfile.ZipFile(ROOT / "tests/fixtures/trees-v1.zip") as archive:
        archive.extractall()
    recorded = json.loads(Path("recorded.json").read_text())
    boards = [chess.Board(each["fen"]) for each in recorded]
    assert [list(features_of(board).values()) for board in boards] == [
        each["features"] for each in recorded
    ]
    found = batchmate.Evaluator("model.onnx").evaluate(boards)
    assert [each.q for each in found] == pytest.approx([each["q"] for each in recorded], abs=1e-5)
    written = blocks_of("run")[0].read_bytes()
    assert train("data.binpack --checkpoint-every 3 --max-depth 3")["trees"] == 6
    assert blocks_of("run")[0].read_bytes() == written
    assert train("data.binpack --init model.onnx", "more")["trees"] > 6

    model = onnx.load("model.onnx")
    onnx.checker.check_model(model, full_check=True)
    onnx.helper.set_model_props(model, {"batchmate.tree_format": "2"})
    onnx.save(model, "later.onnx")
    with pytest.raises(batchmate.BatchmateError, match="later version"):
        batchmate.Evaluator("later.onnx")
