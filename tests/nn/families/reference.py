"""Lc0's recorded outputs, and how far ours are from them."""

import json

import chess
import pytest

TOLERANCE = 5e-4


def cases(folder, net):
    lines = (folder / "lc0-reference.jsonl").read_text(encoding="utf-8").splitlines()
    found = [case for case in map(json.loads, lines) if case["net"] == net]
    assert len(found) > 20
    return found


def board_of(case):
    board = chess.Board(case["fen"], chess960=case["chess960"])
    for move in case["moves"]:
        board.push_uci(move)
    return board


def assert_matches(evaluator, expected, tolerance=TOLERANCE):
    predictions = evaluator.evaluate(map(board_of, expected))
    for case, prediction in zip(expected, predictions, strict=True):
        policy = {move.uci(): prior for move, prior in prediction.policy.items()}
        assert policy == pytest.approx(case["policy"], abs=tolerance), case["note"]
        assert prediction.q == pytest.approx(case["q"], abs=tolerance), case["note"]
        assert prediction.wdl[1] == pytest.approx(case["d"], abs=tolerance), case["note"]
        plies = tolerance if tolerance <= TOLERANCE else 20 * tolerance
        assert prediction.moves_left == pytest.approx(case.get("m"), abs=plies), case["note"]
