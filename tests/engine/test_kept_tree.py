"""With the built-in network, a kept tree gives answers as good as a fresh search's."""

import random

import chess
import pytest
from chess.engine import Limit

import batchmate

NODES = Limit(nodes=1500)
OPENINGS = [
    "e4 e5 Nf3 Nc6",
    "d4 d5 c4 e6 Nc3 Nf6 Bg5 Be7",
    "e4 c5 Nf3 d6 d4 cxd4 Nxd4 Nf6 Nc3 a6",
    "e4 e5 Bc4 Nc6 Qh5",
]


def board_after(line):
    board = chess.Board()
    for move in line.split():
        board.push_san(move)
    return board


@pytest.fixture(scope="module")
def engines():
    with (
        batchmate.Engine(options={"Hash": 16}) as kept,
        batchmate.Engine(options={"Hash": 16}) as fresh,
    ):
        yield kept, fresh


def chances(info):
    return info["wdl"].relative.expectation()


def afresh(engine, board, limit, moves):
    engine.new_game()
    return engine.analyse(board, limit, root_moves=moves)


def test_a_move_that_was_searched_alone_is_not_played_for_it(engines):
    engine, board = engines[0], board_after(OPENINGS[0])
    sacrifice = board.parse_san("Nxe5")
    assert chances(engine.analyse(board, Limit(nodes=5000), root_moves=[sacrifice])) < 0.35
    info = engine.analyse(board, Limit(nodes=8000))
    assert (info["pv"][0] != sacrifice, chances(info) > 0.45) == (True, True)


@pytest.mark.parametrize("opening", OPENINGS)
def test_no_earlier_question_makes_an_answer_worse_than_a_fresh_one(engines, opening):
    (kept, fresh), rng, board = engines, random.Random(opening), board_after(opening)
    kept.new_game()
    for _ in range(15):
        detour = board.copy()
        for _ in range(rng.choice([0, 0, 1, 2])):
            if not detour.is_game_over():
                detour.push(rng.choice(list(detour.legal_moves)))
        if legal := list(detour.legal_moves):
            moves = rng.choice([None, rng.sample(legal, min(len(legal), rng.choice([1, 3])))])
            lines = rng.choice([1, 1, 4, 50])
            kept.analyse(detour, Limit(nodes=3000), multipv=lines, root_moves=moves)

        legal = list(board.legal_moves)
        moves = rng.choice([None, None, rng.sample(legal, min(len(legal), 4))])
        found, wanted = (
            kept.analyse(board, NODES, root_moves=moves),
            afresh(fresh, board, NODES, moves),
        )
        if found["pv"][0] != wanted["pv"][0] or abs(chances(found) - chances(wanted)) > 0.05:
            got, best = (
                chances(afresh(fresh, board, Limit(nodes=4000), info["pv"][:1]))
                for info in (found, wanted)
            )
            assert got > best - 0.1, (board.fen(), moves)
            assert abs(chances(found) - got) < abs(chances(wanted) - best) + 0.1, board.fen()
        if rng.random() < 0.25 and board.move_stack:
            board.pop()
        elif len(found["pv"]) > 1:
            board.push(found["pv"][0])
