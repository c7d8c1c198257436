"""A tree model's features and prior, against python-chess."""

import random

import chess
import pytest

from batchmate.board.game import Game
from batchmate.nn.encoding import slots
from batchmate.nn.families.trees.encoding import TreeBatch
from batchmate.nn.families.trees.features import FEATURES, GROUPS

WORTH = dict(zip(chess.PIECE_TYPES, (1, 3, 3, 5, 9, 0), strict=True))


def features_of(board):
    batch = TreeBatch(1)
    slots.add_game(batch, Game(board.fen()))
    return dict(zip(FEATURES, batch.tensors(1)["features"][0].tolist(), strict=True))


@pytest.fixture(scope="module")
def boards():
    generator, found = random.Random(0), []
    for _ in range(12):
        board = chess.Board()
        while board.ply() < 200 and (moves := list(board.legal_moves)):
            if board.ply() % 7 == 0:
                found.append(board.copy(stack=False))
            board.push(generator.choice(moves))
    return found


def whites_terms(board):
    def file(square):
        return chess.square_file(square)

    def rank(square):
        return chess.square_rank(square)

    def is_endangered(square):
        attackers = [board.piece_type_at(each) for each in board.attackers(chess.BLACK, square)]
        worth = WORTH[board.piece_type_at(square)]
        cheaper = any(0 < WORTH[attacker] < worth for attacker in attackers)
        return attackers and (cheaper or not board.is_attacked_by(chess.WHITE, square))

    own = list(chess.SquareSet(board.occupied_co[chess.WHITE] & ~board.kings))
    pawns, enemies = (list(board.pieces(chess.PAWN, color)) for color in (chess.WHITE, chess.BLACK))
    files = set(map(file, pawns))
    passed = [
        pawn
        for pawn in pawns
        if not any(abs(file(pawn) - file(each)) < 2 and rank(each) > rank(pawn) for each in enemies)
    ]
    endangered = [WORTH[board.piece_type_at(square)] for square in own if is_endangered(square)]
    return {
        **{chess.piece_name(kind): len(board.pieces(kind, chess.WHITE)) for kind in range(1, 6)},
        "material": sum(WORTH[board.piece_type_at(square)] for square in own),
        "open rook": sum(file(rook) not in files for rook in board.pieces(chess.ROOK, chess.WHITE)),
        "space": sum(board.is_attacked_by(chess.WHITE, square) for square in range(32, 64)),
        "doubled pawn": len(pawns) - len(files),
        "isolated pawn": sum(not files & {file(pawn) - 1, file(pawn) + 1} for pawn in pawns),
        "supported pawn": sum(bool(board.attackers(chess.WHITE, p) & board.pawns) for p in pawns),
        "passed pawn": len(passed),
        "pawn advance": sum(rank(pawn) - 1 for pawn in pawns),
        "passer rank": max((rank(pawn) + 1 for pawn in passed), default=0),
        "endangered pieces": len(endangered),
        "worst danger": max(endangered, default=0),
        "pinned pieces": sum(board.is_pinned(chess.WHITE, square) for square in own),
    }


def test_counts_agree_with_python_chess(boards):
    for board in boards:
        found = features_of(board)
        assert found["legal moves"] == board.legal_moves.count()
        assert found["in check"] == board.is_check()
        if board.is_check():
            continue  # Attacks then pass through the king.
        upright = board if board.turn == chess.WHITE else board.mirror()
        ours, theirs = whites_terms(upright), whites_terms(upright.mirror())
        for name in ours:
            assert found[f"{name} lead"] == ours[name] - theirs[name], (name, board.fen())
            assert found.get(f"our {name}", ours[name]) == ours[name]
            assert found.get(f"their {name}", theirs[name]) == theirs[name]


def test_colour_makes_no_difference_and_every_feature_varies(boards):
    rows = [features_of(board) for board in boards]
    assert rows == [features_of(board.mirror()) for board in boards]
    assert all(len({row[name] for row in rows}) > 1 for name in FEATURES)
    assert set(GROUPS) == {"material", "mobility", "threats", "pawn structure", "king safety"}


def test_king_safety_and_exchanges():
    found = features_of(chess.Board("5rk1/5pp1/8/3b2NQ/8/2N5/5PPP/6K1 w - - 0 1"))
    assert (found["our king shelter"], found["their king shelter"]) == (3, 2)
    assert (found["our king attackers"], found["their king attackers"]) == (2, 1)
    assert (found["our safe checks"], found["their king moves"]) == (1, 0)
    assert (found["best exchange"], found["material after exchange"]) == (3, 11)


def test_the_most_extreme_position_fits_in_a_byte():
    found = features_of(chess.Board("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"))
    assert found["legal moves"] == max(map(abs, found.values())) == 127
