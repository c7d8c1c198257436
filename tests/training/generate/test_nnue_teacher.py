"""A `.nnue` file as the teacher, against the Stockfish that it came from."""

import json
import re
import subprocess
from random import Random

import chess
import chess.engine
import pytest

from batchmate.board.game import Game
from batchmate.training.generate.nnue.file import read_weights
from batchmate.training.generate.nnue.lookahead import look_ahead
from batchmate.training.generate.nnue.network import Nnue
from tests.conftest import missing
from tests.training.generate.test_generate import entries_of, shards_of

UNITS_PER_PRINTED_PAWN = 361


def tell(stockfish, commands, folder=None):
    text = "\n".join([*commands, "quit\n"])
    return subprocess.run(stockfish, input=text, capture_output=True, text=True, cwd=folder).stdout


@pytest.fixture(scope="module")
def nnue(stockfish, tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    if not tell(stockfish, ["export_net Teacher.NNUE"], folder).startswith("Stockfish 15.1"):
        missing("this Stockfish is not 15.1")
    return folder / "Teacher.NNUE"


@pytest.fixture(scope="module")
def network(nnue):
    return Nnue(read_weights(nnue))


def test_evaluations_are_stockfishs_own(network, stockfish):
    random, games = Random(0), []
    for _ in range(4):
        game = Game()
        while not game.ending() and game.ply < 240:
            if game.ply % 5 == 0 and not game.in_check:
                games.append(game.copy())
            game.push(random.choice(game.legal_moves()))
    said = tell(stockfish, [f"position fen {game.fen()}\neval" for game in games])
    expected = re.findall(r"NNUE evaluation +(\S+) \(white side\)", said)
    assert len({(game.piece_count - 1) // 4 for game in games}) >= 7
    for game, pawns in zip(games, expected, strict=True):
        score = network.score(game) * (1 if game.white_to_move else -1)
        assert score / UNITS_PER_PRINTED_PAWN == pytest.approx(float(pawns), abs=0.0051)


@pytest.mark.parametrize(
    ("fen", "depth", "move", "low", "high"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", 1, "a1a8", 31999, 31999),
        ("r5k1/5ppp/8/8/8/8/3R4/3R2K1 w - - 0 1", 1, "d2d8", 31997, 31997),
        ("k7/8/1K6/8/8/8/8/7R b - - 0 1", 1, "a8b8", -31998, -31998),
        ("r3k3/pp3ppp/8/3N4/8/8/PP3PPP/4K3 w - - 0 1", 1, "d5c7", 50, 1500),
        ("8/8/8/8/3k4/8/1q6/K7 w - - 0 1", 2, "a1b2", 0, 0),
    ],
)
def test_it_sees_mates_forks_and_dead_draws(network, fen, depth, move, low, high):
    found, score = look_ahead(network, Game(fen), depth)[0]
    assert found == move and low <= score <= high


def test_the_side_that_leads_does_not_repeat(network):
    fen = "8/8/8/3k4/8/8/8/R3K3 w - - 0 1"
    move, _ = look_ahead(network, Game(fen), 1)[0]
    back = Game(fen, [move, "d5e6", move[2:] + move[:2], "e6d5"])
    again, score = look_ahead(network, back, 1)[0]
    assert again != move and score > 300


def test_labels_are_near_a_deep_search_and_repeat(cli, nnue, stockfish, tmp_path):
    command = (
        "generate",
        "--engine",
        nnue,
        "--shard-size",
        3000,
        "--seed",
        0,
        "--json",
        "--output",
    )
    cli(*command, tmp_path / "a", "--positions", 1000)
    run = cli(*command, tmp_path / "a", "--positions", 6000, "--workers", 1)
    assert json.loads(run.stdout)["new_positions"] == 5000
    cli(*command, tmp_path / "b", "--positions", 6000, "--workers", 2)
    assert shards_of(tmp_path / "a") == shards_of(tmp_path / "b")

    errors, agreed = [], []
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        for fen, move, score, _, _ in entries_of(*sorted(tmp_path.glob("a/*.binpack")))[::60]:
            deeper = engine.analyse(chess.Board(fen), chess.engine.Limit(depth=8))
            errors.append(abs(deeper["score"].relative.score(mate_score=32000) - score))
            agreed.append(deeper["pv"][0].uci() == move)
    assert sorted(errors)[len(errors) // 2] < 60 and sum(agreed) > 0.45 * len(agreed)


def test_games_from_one_book_position_seldom_repeat(cli, nnue, tmp_path):
    (tmp_path / "book.epd").write_text(chess.Board().epd())
    book = ("--book", tmp_path / "book.epd", "--starts", "opening=1", "--positions", 10_000)
    cli("generate", "--engine", nnue, *book, "--seed", 0, "--output", tmp_path / "out")
    entries = entries_of(*tmp_path.glob("out/*.binpack"))
    assert len({entry[0].rsplit(" ", 2)[0] for entry in entries}) > 9600


@pytest.mark.parametrize(
    ("length", "flags", "message"),
    [
        (None, (), "No such file"),
        (0, (), "not a network of a shape"),
        (5000, (), "is damaged"),
        (5000, ("--nodes", 9), "for a UCI engine"),
        (5000, ("--depth", 4), "--depth of 3 at most"),
    ],
)
def test_bad_input_is_refused_in_one_line(cli, nnue, tmp_path, length, flags, message):
    path = tmp_path / "bad.nnue"
    if length is not None:
        path.write_bytes(nnue.read_bytes()[:length])
    run = cli("generate", "--engine", path, "--positions", 9, "--output", tmp_path / "out", *flags)
    assert run.returncode and message in run.stderr and run.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()
