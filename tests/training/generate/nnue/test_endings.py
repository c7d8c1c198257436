"""The scores of known endings, against Syzygy's tables."""

from random import Random

import chess
import chess.syzygy
import pytest

from batchmate.board.game import Game
from batchmate.training.generate.nnue.lookahead import look_ahead
from batchmate.training.generate.starts import scatter


def score_of(network, fen):
    return look_ahead(network, Game(fen), 1)[0][1]


@pytest.mark.parametrize(
    ("material", "least_share"),
    [("P", 1), ("p", 1), ("R", 1), ("q", 1), ("NN", 1), ("BN", 0.97), ("Qr", 0.93), ("Rr", 0.93)],
)
def test_wins_and_draws_are_those_of_the_tablebases(network, shared, material, least_share):
    random = Random(material)
    fens = [scatter(material, random) for _ in range(400)]
    with chess.syzygy.open_tablebase(str(shared / "suites/syzygy")) as tables:
        truths = [tables.probe_wdl(chess.Board(fen)) // 2 for fen in fens]
    scores = [score_of(network, fen) for fen in fens]
    agreed = [
        score * truth >= 400 if truth else abs(score) < 20
        for score, truth in zip(scores, truths, strict=True)
    ]
    assert sum(agreed) >= least_share * len(fens)


@pytest.mark.parametrize(
    ("fen", "is_drawn"),
    [
        ("k7/8/8/P7/P7/3K4/8/2B5 w - - 0 1", True),
        ("k7/8/8/P7/P7/3K4/8/1B6 w - - 0 1", False),
        ("5b2/8/4k3/7p/8/8/8/7K b - - 0 1", True),
        ("6b1/8/4k3/7p/8/8/8/7K b - - 0 1", False),
    ],
)
def test_a_rooks_pawn_wins_only_with_the_right_bishop(network, fen, is_drawn):
    score = score_of(network, fen)
    assert score == 0 if is_drawn else score > 300


@pytest.mark.parametrize("piece", ["R", "Q"])
def test_the_score_rises_all_the_way_to_mate(network, piece):
    game, scores = Game(f"8/8/4k3/8/8/3{piece}K3/8/8 w - - 0 1"), []
    while not game.ending():
        move, score = look_ahead(network, game, 3)[0]
        scores.append(abs(score))
        game.push(move)
    assert game.ending() == "checkmate" and len(scores) < 40
    assert scores[::6] == sorted(scores[::6]) and scores[0] > 1000
