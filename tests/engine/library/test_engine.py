import _thread
import json
import threading

import chess
import pytest
from chess.engine import Limit, Mate

import batchmate

FEW = Limit(nodes=300)


@pytest.fixture
def engine():
    with batchmate.Engine(options={"Hash": 16}) as engine:
        yield engine


def test_play_and_analyse_speak_python_chess(engine):
    board = chess.Board("r3k3/8/8/8/8/8/5PPP/6K1 b - - 0 1")
    result = engine.play(board, Limit(time=30))
    assert (result.move, result.ponder) == (chess.Move.from_uci("a8a1"), None)
    assert result.info["score"].white() == Mate(-1)

    infos = engine.analyse(chess.Board(), FEW, multipv=3)
    assert len({info["pv"][0] for info in infos}) == 3
    board.push(result.move)
    assert engine.play(board, FEW).move is None
    assert engine.analyse(board, FEW)["score"].is_mate()


def test_root_moves_and_chess960(engine):
    board = chess.Board("rk4r1/ppp2ppp/8/8/8/8/PPP2PPP/RK4R1 w GAga - 2 9", chess960=True)
    castle = board.parse_san("O-O")
    assert engine.play(board, FEW, root_moves=[castle]).move == castle


def test_one_thread_repeats_after_new_game(engine):
    first = engine.analyse(chess.Board(), Limit(nodes=5000))
    engine.new_game()
    second = engine.analyse(chess.Board(), Limit(nodes=5000))
    assert (first["pv"], first["score"]) == (second["pv"], second["score"])


def test_the_search_starts_from_lc0s_own_evaluation(shared):
    rows = map(json.loads, (shared / "networks" / "lc0-reference.jsonl").read_text().splitlines())
    row = next(row for row in rows if row["net"].startswith("maia") and row["note"] == "long game")
    board = chess.Board(row["fen"])
    for move in row["moves"]:
        board.push_uci(move)
    with batchmate.Engine(shared / "networks" / row["net"], provider="cpu") as engine:
        info = engine.analyse(board, Limit(nodes=1))
    wdl = info["wdl"].relative
    assert info["pv"][0].uci() == max(row["policy"], key=row["policy"].get)
    assert (wdl.wins - wdl.losses) / 1000 == pytest.approx(row["q"], abs=0.002)


def test_temperature_varies_play_and_not_analysis(engine):
    assert len({engine.play(chess.Board(), FEW).move for _ in range(20)}) == 1
    engine.configure({"Temperature": 2})
    assert len({engine.play(chess.Board(), FEW).move for _ in range(40)}) > 2
    assert len({engine.analyse(chess.Board(), FEW)["pv"][0] for _ in range(20)}) == 1


def test_ctrl_c_ends_a_search_and_the_engine_plays_on(engine):
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        engine.analyse(chess.Board(), Limit(time=600))
    assert engine.play(chess.Board(), FEW).move in chess.Board().legal_moves


def test_refused_options_change_nothing(engine):
    for bad in ({"WeightsFile": "gone.onnx"}, {"Hash": 0}, {"Colour": "blue"}):
        with pytest.raises(batchmate.BatchmateError):
            engine.configure({"Temperature": 100, **bad})
    assert len({engine.play(chess.Board(), FEW).move for _ in range(20)}) == 1
    with pytest.raises(ValueError, match="limit"):
        engine.play(chess.Board(), Limit())


def test_closing_ends_the_threads():
    before = threading.active_count()
    with batchmate.Engine(threads=64) as engine:
        assert engine.analyse(chess.Board(), Limit(nodes=5000))["nodes"] == 5000
    assert threading.active_count() <= before
    with pytest.raises(batchmate.BatchmateError, match="closed"):
        engine.play(chess.Board(), FEW)
