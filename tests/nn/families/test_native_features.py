"""The native network's inputs, against python-chess."""

import hashlib
import random

import chess
import numpy as np
import pytest

from batchmate.board.game import Game
from batchmate.nn.encoding import slots
from batchmate.nn.families.native.encoding import NativeBatch
from batchmate.nn.families.native.features import PIECE_AXES, features_of
from batchmate.nn.families.native.moves import MOVE_CLASSES, PATHS, TACTIC_AXES
from batchmate.nn.families.native.summary import PER_SIDE

VALUES = dict(zip(chess.PIECE_TYPES, (1, 3, 3, 5, 9, 99), strict=True))
LOOSE, DEFENDED, CONTESTED, OUTNUMBERED, OUTBID, HANGING = range(6)
CROWDED = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"  # 218 moves
SPECIAL = "r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 1"


def random_boards():
    generator, found = random.Random(1), [chess.Board(CROWDED), chess.Board(SPECIAL)]
    for _ in range(12):
        board = chess.Board()
        while not board.is_game_over() and board.ply() < 200:
            found.append(board.copy(stack=False))
            board.push(generator.choice(sorted(board.legal_moves, key=str)))
    return found


@pytest.fixture(scope="module")
def boards():
    return random_boards()


def orientation(board):
    return (0 if board.turn else 56) | (7 if chess.square_file(board.king(board.turn)) < 4 else 0)


def attackers(board, color, square):
    """Sliders see through the enemy king."""
    occupied = board.occupied & ~chess.BB_SQUARES[board.king(not color)]
    return chess.SquareSet(board.attackers_mask(color, square, occupied))


def danger_of(board, square, piece):
    enemies, friends = (attackers(board, color, square) for color in (not piece.color, piece.color))
    if piece.piece_type == chess.KING:
        return HANGING if enemies else int(board.has_castling_rights(piece.color))
    if not enemies:
        return DEFENDED if friends else LOOSE
    if not friends:
        return HANGING
    if min(VALUES[board.piece_type_at(enemy)] for enemy in enemies) < VALUES[piece.piece_type]:
        return OUTBID
    return OUTNUMBERED if len(enemies) > 1 and len(friends) == 1 else CONTESTED


def is_passed(board, square, color):
    return not any(
        abs(chess.square_file(other) - chess.square_file(square)) <= 1
        and (chess.square_rank(other) - chess.square_rank(square)) * (1 if color else -1) > 0
        for other in board.pieces(chess.PAWN, not color)
    )


def piece_rows(rows):
    return [row for row in rows if row < np.prod(PIECE_AXES)]


def test_each_piece_has_its_square_and_danger(boards):
    seen = set()
    for board in boards:
        rows = piece_rows(features_of(Game(board.fen()))[0])
        assert len(rows) == len(set(rows)) == len(board.piece_map())
        for enemy, kind, seen_square, danger, marked in np.array(
            np.unravel_index(rows, PIECE_AXES)
        ).T.tolist():
            square = seen_square ^ orientation(board)
            piece = board.piece_at(square)
            assert piece == chess.Piece(kind + 1, board.turn != enemy)
            assert danger == danger_of(board, square, piece), (board.fen(), square)
            if piece.piece_type == chess.PAWN:
                assert marked == is_passed(board, square, piece.color)
            elif piece.piece_type != chess.KING and board.is_pinned(piece.color, square):
                assert marked
            seen.add(danger)
    assert len(seen) == PIECE_AXES[3]


def test_each_move_has_its_path_and_tactic(boards):
    for board in boards:
        game = Game(board.fen())
        _, _, rows, tactics = features_of(game)
        for text, row, tactic in zip(game.legal_moves(), rows, tactics, strict=True):
            move = chess.Move.from_uci(text)
            moved, victim, _, check, peril, _ = np.unravel_index(tactic, TACTIC_AXES)
            assert moved + 1 == board.piece_type_at(move.from_square)
            assert (victim != 5) == board.is_capture(move)
            assert (peril > 0) == bool(attackers(board, not board.turn, move.from_square))
            if board.is_castling(move):
                assert row // MOVE_CLASSES == len(PATHS) - 2 + board.is_kingside_castling(move)
                continue
            view = orientation(board)
            assert PATHS[row // MOVE_CLASSES][1:] == (
                move.from_square ^ view,
                move.to_square ^ view,
            )
            if not move.promotion and not board.is_en_passant(move):
                assert check == board.gives_check(move), (board.fen(), text)


def test_exchange_shortcuts_seldom_differ_from_the_full_exchange(boards):
    agreed = []
    for board in boards:
        game = Game(board.fen())
        exchanges = np.unravel_index(features_of(game)[3], TACTIC_AXES)[2] - 1
        agreed.extend(exchanges == np.sign(list(map(game.exchange_value, game.legal_moves()))))
    assert np.mean(agreed) > 0.99


def test_colours_and_wings_look_alike(boards):
    for board in boards[1::3]:
        others = [board.mirror()]
        if not board.castling_rights:
            others.append(board.transform(chess.flip_horizontal))
        pieces, summary, _, _ = features_of(Game(board.fen()))
        for other in others:
            other_pieces, other_summary, _, _ = features_of(Game(other.fen()))
            assert sorted(other_pieces) == sorted(pieces)
            assert other_summary[: 2 * PER_SIDE] == summary[: 2 * PER_SIDE]


@pytest.mark.parametrize(
    ("fen", "index", "value"),
    [
        ("4k3/8/8/3q4/4P3/8/8/4K3 w - - 0 1", 18, 9 / 4),  # a queen is threatened
        ("4k3/8/2p5/3q4/4P3/8/8/4K3 w - - 0 1", 2 * PER_SIDE + 3, 800 / 400),  # and may be won
        ("4k3/4n3/8/8/8/8/8/K3R3 w - - 0 1", 20, 1),  # a pin
        ("r3k3/8/8/3N4/8/8/8/4K3 w - - 0 1", 2 * PER_SIDE + 5, 1),  # a fork
        ("8/8/8/P4k2/8/8/8/4K3 b - - 0 1", PER_SIDE + 26, 1),  # outside the pawn's square
        ("8/8/8/P3k3/8/8/8/4K3 b - - 0 1", PER_SIDE + 26, 0),  # just in time
    ],
)
def test_summary(fen, index, value):
    assert features_of(Game(fen))[1][index] == value


def test_format_1_never_changes(boards):
    """Stored networks depend on every one of these numbers."""
    digest = hashlib.sha256()
    for board in boards:
        game = Game(board.fen())
        pieces, summary, rows, tactics = features_of(game)
        moves = sorted(zip(game.legal_moves(), rows, tactics, strict=True))
        digest.update(repr((sorted(piece_rows(pieces)), summary, moves)).encode())
    assert digest.hexdigest()[:16] == "cc0271a4afd2e8ce"


def test_a_batch_pads_only_as_far_as_its_positions_need():
    batch = NativeBatch(3)
    for fens, pieces, moves in [([CROWDED, chess.STARTING_FEN], 64, 224), ([SPECIAL], 48, 40)]:
        slots.clear(batch)
        for fen in fens:
            slots.add_game(batch, Game(fen))
        batch.prepare(3)
        tensors = batch.tensors(3)
        assert (tensors["pieces"].shape, tensors["policy"].shape) == ((3, pieces), (3, moves))
        assert not tensors["present"][len(fens) :].any()
        for slot, fen in enumerate(fens):
            rows, summary, paths, tactics = features_of(Game(fen))
            assert tensors["pieces"][slot][tensors["present"][slot, 0] == 1].tolist() == rows
            assert tensors["summary"][slot].tolist() == summary
            assert tensors["moves"][slot].tolist() == paths + [0] * (moves - len(paths))
            assert tensors["tactics"][slot, : len(paths)].tolist() == tactics
