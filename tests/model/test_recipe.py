"""The default network, and the recipe that makes it."""

import chess

from batchmate.model import recipe
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.network import load_network
from tests.commands import run_here


def test_the_recipe_runs_in_miniature(stockfish, tmp_path, monkeypatch):
    sizes = {
        "SETS": {name: (300, *rest) for name, (_, *rest) in recipe.SETS.items()},
        "MATING": f"{recipe.MATING} --positions 50",
        "OWN_GAMES": f"{recipe.OWN_GAMES} --games 2",
    }
    training = f"{recipe.TRAINING} --steps 1 --batch-size 64 --shuffle-buffer 500"
    for name, value in {**sizes, "TRAINING": training, "batchmate": run_here}.items():
        monkeypatch.setattr(recipe, name, value)
    recipe.make_network(tmp_path, stockfish)
    assert load_network(tmp_path / "third" / "model.onnx").metadata == load_network(None).metadata


def test_the_default_network_is_small_and_knows_some_chess():
    def evaluate(fen):
        return evaluator.evaluate(chess.Board(fen))

    with Evaluator() as evaluator:
        assert evaluator.network.path.stat().st_size <= 10_000_000
        assert abs(evaluate(chess.STARTING_FEN).q) < 0.25
        fork = evaluate("r3k3/pp3ppp/8/3N4/8/8/PP3PPP/4K3 w - - 0 1").policy
        assert max(fork, key=fork.get).uci() == "d5c7"
        # A won ending leaves room to tell progress from none.
        far, near = (
            evaluate(fen).q
            for fen in ("8/8/8/4k3/8/8/8/KQ6 w - - 0 1", "7k/8/5K2/8/8/8/8/Q7 w - - 0 1")
        )
        assert 0.8 < far < near < 0.999
