"""The default network, and the recipe that makes it."""

from importlib import import_module
from pathlib import Path

import chess

from batchmate.model import recipe
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.network import load_network
from tests.commands import run_here


def test_the_recipe_runs_in_miniature(stockfish, tmp_path, monkeypatch):
    smaller = {
        "OWN_GAMES": "--games 2",
        "VALIDATION": "--positions 100",
        "LABELLING": "--shard-size 100 --workers 1",
        "TRAINING": "--batch-size 64 --shuffle-buffer 500",
        "CALIBRATION": "--games 2 --tc 10+0.1 --nodes 5 --max-moves 10",
    }
    for name, flags in smaller.items():
        monkeypatch.setattr(recipe, name, f"{getattr(recipe, name)} {flags}")
    monkeypatch.setattr(recipe, "CORES", 1)
    monkeypatch.setattr(recipe, "batchmate", run_here)
    monkeypatch.setattr(
        recipe, "run", lambda module, *words: import_module(module).main(list(map(str, words)))
    )
    stages = [
        recipe.Stage(1, 200, 0, 1, 0.003),
        recipe.Stage(1, 300, 100, 2, 0.003, start_share=0.3),
    ]
    start = Path(__file__).parents[1] / "fixtures" / "native-v1.onnx.gz"
    for _ in range(2):  # The second time, it finds everything done.
        recipe.make_network(tmp_path, stockfish, start, stages)
    assert (
        load_network(tmp_path / "default.onnx").metadata.keys()
        == load_network(None).metadata.keys()
    )


def test_the_default_network_is_small_and_knows_some_chess():
    def evaluate(fen):
        return evaluator.evaluate(chess.Board(fen))

    with Evaluator() as evaluator:
        assert evaluator.network.path.stat().st_size <= 20_000_000
        assert abs(evaluate(chess.STARTING_FEN).q) < 0.25
        fork = evaluate("r3k3/pp3ppp/8/3N4/8/8/PP3PPP/4K3 w - - 0 1").policy
        assert max(fork, key=fork.get).uci() == "d5c7"
        # A won ending leaves room to tell progress from none.
        far, near = (
            evaluate(fen).q
            for fen in ("8/8/8/4k3/8/8/8/KQ6 w - - 0 1", "7k/8/5K2/8/8/8/8/Q7 w - - 0 1")
        )
        assert 0.8 < far < near < 0.999
