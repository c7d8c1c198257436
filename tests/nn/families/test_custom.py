"""The planes and move numbers of a user's own model, against python-chess, and its ONNX files."""

import random

import chess
import numpy as np
import onnx
import pytest

import batchmate
from batchmate import BatchmateError, Evaluator, Positions
from batchmate.data import DataSet, Examples, Reader, to_fens, to_moves
from batchmate.nn.onnx.graph import Graph
from tests.conftest import FIXTURES


def random_boards(count):
    generator, boards = random.Random(0), []
    starts = [
        chess.Board(),
        chess.Board.from_chess960_pos(77),
        chess.Board("r3k2r/1PP2pP1/8/3pP3/8/8/p5p1/R3K1NR b KQkq - 97 30"),
        chess.Board("4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 2"),
    ]
    while len(boards) < count:
        board = generator.choice(starts).copy()
        while len(board.move_stack) < 30 and any(board.legal_moves):
            boards.append(board.copy())
            board.push(generator.choice(list(board.legal_moves)))
    return boards


def planes_by_the_manual(board):
    planes, flip = np.zeros((15, 64), np.uint8), 0 if board.turn else 56
    for square, piece in board.piece_map().items():
        planes[piece.piece_type - 1 + 6 * (piece.color != board.turn), square ^ flip] = 1
    for square in chess.SquareSet(board.clean_castling_rights()):
        planes[12, square ^ flip] = 1
    if board.has_legal_en_passant():
        planes[13, board.ep_square ^ flip] = 1
    planes[14] = min(board.halfmove_clock, 100)
    return planes.reshape(15, 8, 8)


def number_by_the_manual(board, move):
    flip = 0 if board.turn else 56
    origin, target = move.from_square ^ flip, move.to_square ^ flip
    if board.is_castling(move) and not board.chess960:
        target = 7 if board.is_kingside_castling(move) else 0
    if move.promotion in (None, chess.QUEEN):
        return 64 * origin + target
    return 4096 + 9 * (origin % 8) + 3 * (target % 8 - origin % 8 + 1) + move.promotion - 2


def test_planes_and_numbers_are_as_the_manual_says():
    boards = random_boards(600)
    positions = Positions.from_boards(boards)
    assert positions.planes.dtype == np.uint8 and positions.planes[:, 13].any()
    assert 4096 < positions.moves.max() < Positions.MOVE_COUNT
    for board, planes, numbers, moves, copy in zip(
        boards,
        positions.planes,
        positions.moves.tolist(),
        positions.legal_moves(),
        positions.boards(),
        strict=True,
    ):
        assert np.array_equal(planes, planes_by_the_manual(board))
        assert set(moves) == set(board.legal_moves) and copy == board
        padding = [-1] * (len(numbers) - len(moves))
        assert numbers == [number_by_the_manual(board, move) for move in moves] + padding


def test_a_readers_batch_has_the_encoding_of_its_boards(shared):
    data = DataSet(shared / "binpack" / "small.binpack", unit=208)
    records = next(iter(Reader(data, batch_size=500, buffer_size=20_000)))
    examples = Examples(records)
    boards = Positions.from_boards(map(chess.Board, to_fens(records)))
    assert np.array_equal(examples.planes, boards.planes)
    assert np.array_equal(examples.moves, boards.moves)
    chosen = zip(examples.legal_moves(), examples.policy.argmax(1), strict=True)
    assert [moves[index].uci() for moves, index in chosen] == to_moves(records)
    modest = np.abs(records["score"]) < 600
    assert examples.values[modest] == pytest.approx(
        np.tanh(records["score"][modest] / 832), abs=1e-6
    )


def test_values_need_the_unit(shared):
    records = next(iter(Reader(shared / "binpack" / "small.binpack", batch_size=2, shuffle=False)))
    with pytest.raises(BatchmateError, match="unit"):
        _ = Examples(records).values


def test_visit_counts_become_the_policy(tmp_path):
    batchmate.selfplay(tmp_path, games=1, nodes=30, max_plies=6, seed=0)
    ((records, visits),) = Reader(tmp_path, visits=True, shuffle=False)
    examples = Examples(records, visits)
    for moves, shares, counts in zip(examples.legal_moves(), examples.policy, visits, strict=True):
        by_move = dict(
            zip(sorted(move.uci() for move in moves), counts / counts.sum(), strict=False)
        )
        assert shares[: len(moves)] == pytest.approx([by_move[move.uci()] for move in moves])
    assert (examples.policy > 0).sum(1).min() > 1


def contract_model(*, value_bound=0.5, planes=15):
    """Its value is tanh(our men - their men) times the bound, and it likes e2e4."""
    graph, signs, logits = Graph("mine"), np.zeros((planes, 64)), np.zeros(Positions.MOVE_COUNT)
    signs[:6], signs[6:12], logits[64 * chess.E2 + chess.E4] = 1, -1, np.log(19)
    cells = graph.reshape(graph.input("planes", planes, 8, 8), -1, 64 * planes)
    lead = graph.node("MatMul", cells, signs.reshape(-1, 1))
    graph.output("value", graph.node("Mul", graph.node("Tanh", lead), value_bound), 1)
    graph.output("policy", graph.node("Add", graph.node("Mul", lead, 0.0), logits), len(logits))
    return graph.finish({})


def test_a_file_of_format_1_from_any_framework():
    black, ahead = chess.Board(), chess.Board("4k3/8/8/8/8/8/8/R3K3 w")
    black.push_uci("a2a3")
    with Evaluator(FIXTURES / "custom-v1.onnx") as evaluator:
        first, second = evaluator.evaluate([black, ahead])
    assert first.policy[chess.Move.from_uci("e7e5")] == pytest.approx(0.5)
    assert (first.q, second.q) == pytest.approx((0, np.tanh(1) / 2))


@pytest.mark.parametrize(
    ("change", "words"),
    [({"planes": 12}, r"should be \(N, 15, 8, 8\)"), ({"value_bound": 9.0}, "out of range")],
)
def test_a_file_that_breaks_the_contract_is_refused(tmp_path, change, words):
    onnx.save(contract_model(**change), tmp_path / "mine.onnx")
    with pytest.raises(BatchmateError, match=words):
        Evaluator(tmp_path / "mine.onnx").evaluate(chess.Board("4k3/8/8/8/8/8/8/R3K3 w"))
