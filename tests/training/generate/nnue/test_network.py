"""Reading and evaluating `.nnue` files, against the Stockfish releases that use them."""

import json
import re

import numpy as np
import pytest

from batchmate.common.errors import ModelError
from batchmate.training.generate.nnue.file import read_weights
from batchmate.training.generate.nnue.network import VECTOR_LEVEL, Nnue
from tests.conftest import ROOT
from tests.training.generate.nnue.conftest import tell
from tests.training.generate.nnue.synthetic import random_positions, write_network

UNITS_PER_PRINTED_PAWN = 361
RECORDED = json.loads((ROOT / "tests/fixtures/stockfish-evaluations.json").read_text())


def scores_at_every_level(path, games):
    weights = read_weights(path)
    networks = [Nnue(weights, level) for level in range(VECTOR_LEVEL + 1)]
    plain, *others = [[network.score(game) for game in games] for network in networks]
    assert all(scores == plain for scores in others)
    return np.array(plain)


def test_evaluations_are_stockfishs_own(nnue, stockfish):
    games = list(random_positions(4, 5))
    said = tell(stockfish, [f"position fen {game.fen()}\neval" for game in games])
    expected = list(map(float, re.findall(r"NNUE evaluation +(\S+) \(white side\)", said)))
    assert len({(game.piece_count - 1) // 4 for game in games}) >= 7
    signs = [1 if game.white_to_move else -1 for game in games]
    pawns = scores_at_every_level(nnue, games) * signs / UNITS_PER_PRINTED_PAWN
    assert pawns == pytest.approx(expected, abs=0.0051)


@pytest.mark.parametrize("width", RECORDED["widths"])
def test_later_shapes_give_what_their_releases_gave(width, tmp_path):
    path = write_network(tmp_path / "synthetic.nnue", int(width))
    scores = scores_at_every_level(path, list(random_positions(2, 7)))
    path.unlink()
    for release, expected in RECORDED["widths"][width].items():
        # Stockfish 17.1 rounds its two terms apart.
        assert abs(scores - expected).max() <= (release == "17.1")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + b"\xff" * 6 + data[5006:],
        lambda data: data[:8] + b"\xff" * 4 + data[12:],
    ],
)
def test_a_damaged_compressed_file_is_refused(tmp_path, damage):
    path = write_network(tmp_path / "small.nnue", 128)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelError, match="is damaged"):
        read_weights(path)
