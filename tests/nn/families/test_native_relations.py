"""The rows that native format 2 added, against python-chess."""

import hashlib
from collections import Counter

import chess
import numpy as np
import pytest

from batchmate.board.game import Game
from batchmate.nn.families.native.features import features_of
from batchmate.nn.families.native.moves import TACTIC_AXES
from batchmate.nn.families.native.relations import FIRST_ROWS, RELATION_AXES, TABLE_ROWS
from tests.nn.families.test_native_features import attackers, orientation, random_boards

SLIDERS = (chess.BISHOP, chess.ROOK, chess.QUEEN)


@pytest.fixture(scope="module")
def boards():
    return random_boards()[1::5]


def relations(board, kind):
    first, axes = FIRST_ROWS[kind], RELATION_AXES[kind]
    rows = [row - first for row in features_of(Game(board.fen()))[0]]
    return Counter(
        tuple(map(int, np.unravel_index(row, axes))) for row in rows if 0 <= row < np.prod(axes)
    )


def types_of(board, squares):
    return {board.piece_type_at(square) - 1 for square in squares}


def threats(board):
    for square, victim in board.piece_map().items():
        defenders = attackers(board, victim.color, square)
        cheapest = min(types_of(board, defenders), default=5)
        for attacker in types_of(board, attackers(board, not victim.color, square)):
            pair = victim.color == board.turn, attacker, victim.piece_type - 1
            yield "threat", (*pair, cheapest, min(len(defenders), 2))
            if victim.piece_type != chess.KING:
                yield "target", (*pair, square ^ orientation(board))


def x_rays(board):
    for square, slider in board.piece_map().items():
        for screen in (
            board.attacks(square) & board.occupied if slider.piece_type in SLIDERS else ()
        ):
            without = board.copy()
            between = without.remove_piece_at(screen)
            for victim in without.attacks(square) - board.attacks(square):
                if board.color_at(victim) == (not slider.color) and board.piece_type_at(victim) > 1:
                    ours = slider.color != board.turn, slider.piece_type - 3
                    way = between.color == slider.color, between.piece_type - 1
                    defended = bool(attackers(board, not slider.color, victim))
                    yield "x-ray", (*ours, *way, board.piece_type_at(victim) - 1, defended)


def forcing_moves(board):
    game = Game(board.fen())
    for move, tactic in zip(game.legal_moves(), features_of(game)[3], strict=True):
        traits = tuple(map(int, np.unravel_index(tactic, TACTIC_AXES)))
        _, _, exchange, check, _, new_threats = traits
        if check or (exchange and (board.is_capture(board.parse_uci(move)) or new_threats)):
            yield "tactic", traits


@pytest.mark.parametrize("oracle", [threats, x_rays, forcing_moves])
def test_against_python_chess(boards, oracle):
    kinds = {kind for board in boards[:20] for kind, _ in oracle(board)}
    assert kinds
    for board in boards:
        found = Counter(
            {(kind, row): count for kind in kinds for row, count in relations(board, kind).items()}
        )
        assert found == Counter(oracle(board)), board.fen()


def test_checks_and_their_squares():
    board = chess.Board("3r2k1/5ppp/8/8/7n/8/5PPP/4R1K1 w - - 0 1")
    # ...Nf3+ and ...Rd1 would be lost, and the rook's is no check anyway.
    assert relations(board, "check") == {(1, 0, chess.F3): 1}
    # Re8+ loses the rook, Re4 and g3 attack the knight, and Rd1 can be taken.
    kinds = {(3, 0, chess.E8): 1, (3, 7, chess.E4): 1, (0, 7, chess.G3): 1}
    assert relations(board, "move") == kinds


def test_format_2_never_changes(boards):
    """Stored networks depend on every one of these numbers."""
    rows = [sorted(features_of(Game(board.fen()))[0]) for board in boards]
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:16] == "2c96f6116df40dde"


def test_a_freak_position_has_no_more_rows_than_there_is_room_for():
    rows = features_of(Game("qqqqkqqq/8/qqqqqqqq/8/QQQQQQQQ/8/8/QQQQKQQQ w - - 0 1"))[0]
    assert len(rows) == 128 and max(rows) < TABLE_ROWS
