"""Every input format, against a slow reading of Lc0's rules in python-chess."""

import random

import chess
import numpy as np
import pytest

from batchmate.board.game import Game
from batchmate.nn.encoding import slots
from batchmate.nn.families.lc0.encoding import Lc0Batch
from batchmate.nn.families.lc0.policy import MOVES

STARTS = [
    chess.STARTING_FEN,
    "r3k2r/p1p2ppp/8/3pP3/8/8/PPP2PPP/R3K2R w KQkq d6 0 12",
    "r3k3/8/8/8/3P4/8/8/4K2R b Kq d3 0 30",
    "8/2P2k2/8/8/8/8/1p3K2/8 w - - 7 60",
    "8/8/2k5/8/4K3/1r6/5N2/8 w - - 31 80",
    "7K/8/8/3k4/8/1q6/8/8 b - - 0 80",
    "K7/8/8/8/8/8/6B1/7k b - - 3 80",
]


def new_batch(input_format):
    names = {"planes": "in", "policy": "out", "wdl": None, "value": "q", "moves_left": None}
    return Lc0Batch(1, input_format=input_format, **names)


def random_boards():
    chance = random.Random(1)
    for fen in STARTS:
        board = chess.Board(fen)
        while len(board.move_stack) < 24 and any(board.legal_moves):
            yield board.copy()
            move = chance.choice(list(board.legal_moves))
            if len(board.move_stack) > 1 and chance.random() < 0.6:
                back = chess.Move(board.move_stack[-2].to_square, board.move_stack[-2].from_square)
                move = back if board.is_legal(back) else move
            board.push(move)


def identity(board):
    flagged = board.has_pseudo_legal_en_passant() or not board.move_stack
    flag = board.ep_square if flagged else None
    return board.board_fen(), board.turn, board.clean_castling_rights(), flag


def symmetry(board):
    steps = [] if board.turn else [chess.flip_vertical]

    def view(squares):
        for step in steps:
            squares = step(squares)
        return squares

    def king():
        return divmod(chess.lsb(view(board.kings & board.occupied_co[board.turn])), 8)

    yield view
    if king()[1] < 4:
        steps.append(chess.flip_horizontal)
    if not board.pawns:
        if king()[0] > 3:
            steps.append(chess.flip_vertical)
        sets = [board.occupied, board.occupied_co[board.turn], board.kings, board.queens]
        seen = [view(squares) for squares in (*sets, board.rooks, board.knights, board.bishops)]
        is_smaller = [chess.flip_anti_diagonal(squares) for squares in seen] < seen
        if sum(king()) > 7 or (sum(king()) == 7 and is_smaller):
            steps.append(chess.flip_anti_diagonal)
    yield view


def view_of(board, input_format):
    views = symmetry(board)
    view = next(views)
    return next(views) if input_format > 2 and not board.clean_castling_rights() else view


def history(board, input_format):
    """Pairs of a board and whether it is a repeat, newest first."""
    line = [board.copy()]
    while line[-1].move_stack:
        line.append(line[-1].copy())
        line[-1].pop()
    keys = [identity(past) for past in line]
    entries = [(past, keys[age], keys[age] in keys[age + 1 :]) for age, past in enumerate(line)]
    if line[-1] != chess.Board():
        fill = line[-1].copy()
        if fill.ep_square:
            fill.pawns ^= (
                chess.BB_SQUARES[fill.ep_square - 8] | chess.BB_SQUARES[fill.ep_square + 8]
            )
            fill.occupied_co[not fill.turn] ^= fill.pawns ^ line[-1].pawns
        entries += [(fill, keys[-1], False)] * 8
    for age, (past, key, is_repeat) in enumerate(entries):
        if input_format > 2 and age and (key[2] != keys[0][2] or key[3]):
            return
        if is_repeat or not age or input_format not in (5, 133):
            yield past, is_repeat
        if input_format > 2 and not past.halfmove_clock:
            return


def expected_planes(board, input_format):
    view, us, planes = view_of(board, input_format), board.turn, np.zeros((112, 64))

    def mark(plane, squares):
        planes[plane, list(chess.SquareSet(squares))] = 1

    for slot, (past, is_repeat) in enumerate(list(history(board, input_format))[:8]):
        for plane in range(12):
            mark(13 * slot + plane, view(past.pieces_mask(plane % 6 + 1, us ^ (plane > 5))))
        planes[13 * slot + 12] = is_repeat
    if input_format == 1:
        for plane, color in ((104, us), (106, not us)):
            planes[plane] = board.has_queenside_castling_rights(color)
            planes[plane + 1] = board.has_kingside_castling_rights(color)
    else:
        mark(104, view(board.clean_castling_rights() & chess.BB_FILE_A))
        mark(105, view(board.clean_castling_rights() & chess.BB_FILE_H))
    if input_format < 3:
        planes[108] = not us
    elif flag := identity(board)[3]:
        mark(108, view(chess.BB_FILES[flag % 8]) & chess.BB_RANK_8)
    planes[109] = board.halfmove_clock / (100 if input_format > 3 else 1)
    planes[110], planes[111] = input_format > 100 and not us, 1
    return planes


def expected_label(board, move, view):
    target = move.to_square
    if board.is_castling(move):
        target = target & 56 | (7 if board.is_kingside_castling(move) else 0)
    squares = (chess.lsb(view(1 << square)) for square in (move.from_square, target))
    return (*squares, move.uci()[4:].replace("n", ""))


@pytest.mark.parametrize("input_format", [1, 2, 3, 4, 5, 132, 133])
def test_planes_and_labels(input_format):
    batch = new_batch(input_format)
    tensors = batch.tensors(1)
    tensors["out"][:] = np.arange(1858)
    for board in random_boards():
        slots.clear(batch)
        moves = slots.add_game(batch, Game.from_board(board))
        expected = expected_planes(board, input_format)
        np.testing.assert_allclose(
            tensors["in"].reshape(112, 64), expected, 1e-6, err_msg=board.fen()
        )
        view = view_of(board, input_format)
        labels = [MOVES[int(label)] for label in slots.read_slot(batch, 0, len(moves))[3]]
        assert labels == [expected_label(board, board.parse_uci(move), view) for move in moves]


def test_the_cache_key_tells_repeats_and_high_counts_but_not_move_order():
    def key(moves="", fen=None):
        return slots.cache_key(new_batch(1), Game(fen, moves.split()))

    assert key("e2e3 e7e6 d2d3") == key("d2d3 e7e6 e2e3")
    assert key() != key("g1f3 g8f6 f3g1 f6g8")
    rook = "4k3/8/8/8/8/8/8/R3K3 w - - {} 60"
    assert key(fen=rook.format(2)) == key(fen=rook.format(9)) != key(fen=rook.format(90))
