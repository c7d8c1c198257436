import json
from collections import Counter
from contextlib import closing
from itertools import pairwise
from random import Random

import chess
import chess.engine
import numpy as np
import pytest

from batchmate.arena.client.driver import EngineSpec, SearchReply
from batchmate.board.game import Game
from batchmate.common.errors import JobError
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.marks import GAME_STARTS, UNKNOWN_RESULTS, read_marks
from batchmate.data.files.reading import read_chunks
from batchmate.training.generate.games import play_game
from batchmate.training.generate.shards import LabelSettings, write_shard
from batchmate.training.generate.starts import Start
from batchmate.training.generate.teacher import TeacherLimit, UciTeacher
from tests.commands import run_here
from tests.conftest import ROOT
from tests.processes import (
    FAULTY,
    FAULTY_COMMAND,
    disk_with_room_for,
    posix_only,
    running,
    stop,
    wait_until,
)

QUICK = ("generate", "--engine", FAULTY_COMMAND, "--shard-size", 500, "--seed", 0, "--json")


def entries_of(*paths):
    return [entry for path in paths for chunk in read_chunks(path) for entry in Decoder(chunk)]


def shards_of(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.binpack")}


def faulty_shard(path, **options):
    write_shard(LabelSettings(EngineSpec(FAULTY, options), timeout=2), 0, 1000, path, {})
    return path.read_bytes()


@pytest.fixture(scope="module")
def labels(cli, stockfish, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    run = cli(
        "generate",
        "--engine",
        stockfish,
        "--positions",
        5000,
        "--shard-size",
        2500,
        "--seed",
        0,
        "--output",
        folder,
    )
    assert run.returncode == 0, run.stderr
    return sorted(folder.glob("*.binpack"))


@pytest.fixture(scope="module")
def unbroken(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    cli(*QUICK, "--positions", 2200, "--workers", 1, "--output", folder)
    assert len(entries_of(*folder.glob("*.binpack"))) == 2200
    return shards_of(folder)


def test_labels_are_legal_varied_and_described(labels):
    entries, seen = entries_of(*labels), Counter()
    for fen, move, score, _, result in entries:
        board = chess.Board(fen)
        assert board.is_valid()
        seen["capture"] += board.is_capture(board.parse_uci(move))
        seen["check"] += board.is_check()
        seen["ending"] += board.occupied.bit_count() <= 10
        seen["close"] += abs(score) < 150
        seen["clear"] += abs(score) > 400
        seen["borne out"] += abs(score) > 400 and score * result > 0
        board.push_uci(move)
        assert (score == 31999) == board.is_checkmate()
    assert len(entries) == 5000 and len({entry[0] for entry in entries}) > 4800
    assert min(seen.values()) > 100 and seen["close"] > 1000
    assert seen["borne out"] > 0.8 * seen["clear"]
    notes = next(read_chunks(labels[1])).notes
    assert (notes.unit, notes.origin["depth"], notes.origin["shard"]) == (100, 5, 1)
    assert notes.origin["teacher"].startswith("Stockfish")


def test_games_are_marked_and_side_lines_have_no_result(labels):
    for chunk in read_chunks(labels[0]):
        entries = list(Decoder(chunk))
        starts, unknown = (read_marks(chunk, kind) for kind in (GAME_STARTS, UNKNOWN_RESULTS))
        assert starts[0] and 0.15 < unknown.mean() < 0.6
        for first, end in pairwise(np.flatnonzero(starts)):
            # The game proper ends where a position no longer follows from the one before.
            board, index = chess.Board(entries[first][0]), first
            while index < end and board.epd() == chess.Board(entries[index][0]).epd():
                board.push_uci(entries[index][1])
                index += 1
            assert not unknown[first:index].any() or index == first + 1
            assert all(entries[first][3] < ply for _, _, _, ply, _ in entries[index:end])


def test_scores_are_near_those_of_a_deeper_search(labels, stockfish):
    errors = []
    with chess.engine.SimpleEngine.popen_uci(stockfish) as engine:
        for fen, _, score, _, _ in entries_of(*labels)[::100]:
            deeper = engine.analyse(chess.Board(fen), chess.engine.Limit(depth=8))["score"]
            errors.append(abs(deeper.relative.score(mate_score=32000) - score))
    assert sorted(errors)[len(errors) // 2] < 100


@pytest.mark.parametrize(
    ("reports", "score"),
    [
        (["cp 397 pv e2e4", "cp 639 pv e2e4"], 397),
        (["cp 397 pv e2e4", "cp 639 pv e2e4 e7e5"], 639),
        (["cp 397 pv e2e4", "cp 12 pv e2e4"], 12),
        (["cp 397 pv e2e4", "mate 3 pv e2e4"], 31995),
        (["mate -2 pv e2e4"], -31996),
        (["cp 99999 pv e2e4"], 30000),
    ],
)
def test_reports_become_binpack_scores(reports, score):
    text = "".join(f"\ninfo score {report}" for report in reports) + "\nbestmove e2e4"
    with closing(UciTeacher(EngineSpec(FAULTY), TeacherLimit(), 60)) as teacher:
        teacher.search = lambda *request: SearchReply("e2e4", text.encode())
        assert teacher.label(Game(), []).score == score


def test_a_won_ending_is_played_to_mate_with_bad_moves_on_the_side(stockfish):
    start = Start("8/8/8/3k4/8/8/8/Q3K3 b - - 0 51", to_the_end=True)
    with LabelSettings(
        EngineSpec.parse(stockfish), TeacherLimit(depth=7)
    ).start_teacher() as teacher:
        main, *sides = play_game(teacher, start, 1, Random(0))
    assert (main.game.ending(), main.result) == ("checkmate", -1)
    assert len(sides) > 2


def test_a_folder_of_version_1_goes_on(cli, stockfish, labels, tmp_path):
    record = json.loads((ROOT / "tests/fixtures/generate-v1.json").read_text())
    record["settings"]["teacher"] = next(read_chunks(labels[0])).notes.origin["teacher"]
    (tmp_path / "job.json").write_text(json.dumps(record))
    cli("generate", "--engine", stockfish, "--positions", 300, "--output", tmp_path)
    assert entries_of(tmp_path / "shard-000000-first-300.binpack") == entries_of(labels[0])[:300]


def test_books_give_the_starts(cli, tmp_path):
    (tmp_path / "book.epd").write_text("rk5r/8/8/pppppppp/PPPPPPPP/8/8/RK5R w HAha -\n")
    book = ("--book", tmp_path / "book.epd", "--starts", "opening=1")
    cli(*QUICK, *book, "--positions", 500, "--output", tmp_path / "out")
    fens = [entry[0] for entry in entries_of(tmp_path / "out/shard-000000.binpack")]
    assert chess.Board(fens[0]).rooks.bit_count() == 4 and not chess.Board(fens[0]).knights
    assert {fen.split()[2] for fen in fens} == {"-"}


@pytest.mark.parametrize("fault", ["crash", "hang", "illegal", "mute"])
def test_a_chance_failure_of_the_teacher_leaves_no_trace(tmp_path, fault):
    once = tmp_path / "struck"
    mended = faulty_shard(tmp_path / "a.binpack", Fault=fault, After="300", Once=str(once))
    assert once.exists() and mended == faulty_shard(tmp_path / "b.binpack")


def test_a_teacher_that_always_fails_is_given_up(tmp_path):
    with pytest.raises(JobError, match=r"out of cheese.*in a row"):
        faulty_shard(tmp_path / "a.binpack", Fault="crash")
    assert not list(tmp_path.iterdir())


def test_the_total_and_the_workers_may_change(cli, tmp_path, unbroken):
    for positions, workers, expected in ((700, 1, 700), (2200, 3, 2200), (100, 2, 2200)):
        run = cli(*QUICK, "--positions", positions, "--workers", workers, "--output", tmp_path)
        assert json.loads(run.stdout)["positions"] == expected
    assert shards_of(tmp_path) == unbroken
    assert len(list(tmp_path.glob("*.side"))) == len(unbroken)
    assert (
        "seed 0, not 1" in cli(*QUICK, "--positions", 1, "--output", tmp_path, "--seed", 1).stderr
    )


@pytest.mark.parametrize("how", ["kill", pytest.param("terminate", marks=posix_only)])
def test_an_interrupted_run_leaves_no_hung_teacher_and_goes_on(cli, tmp_path, unbroken, how):
    output, hung = tmp_path / "out", tmp_path / "hung"
    hung.touch()
    hang = ("--option", "Fault=hang", "--option", f"Once={hung}")
    command = (*QUICK, *hang, "--workers", 2, "--output", output)
    cli(*command, "--positions", 500)
    hung.unlink()
    with running(*command, "--positions", 2200) as process:
        wait_until(hung.exists)
        wait_until(lambda: len(shards_of(output)) > 1)
        errors = stop(process, how)
    assert how == "kill" or errors == "batchmate: interrupted\n"
    assert len(shards_of(output)) < len(unbroken)
    cli(*command, "--positions", 2200)
    assert shards_of(output) == unbroken


@posix_only
def test_a_full_disk_is_one_line_and_leaves_no_half_shard(cli, tmp_path, unbroken):
    shard_size = min(len(data) for name, data in unbroken.items() if "first" not in name)
    command = (*QUICK, "--positions", 2200, "--workers", 1, "--output", tmp_path)
    run = cli(*command, preexec_fn=disk_with_room_for(shard_size - 1))
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and "is kept" in run.stderr
    assert not shards_of(tmp_path)
    cli(*command)
    assert shards_of(tmp_path) == unbroken


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--engine", "no-such-engine"), "no such program"),
        (("--depth", 3, "--nodes", 9), "not both"),
        (("--starts", "middlegame=1"), "kinds opening"),
        (("--bad-moves", "nan"), "from 0 to 1"),
        (("--option", "Hash=1"), "no option"),
        (("--book", "missing.epd"), "missing.epd"),
    ],
)
def test_bad_arguments_get_one_line_and_no_folder(cli, tmp_path, arguments, message):
    run = cli(*QUICK, "--positions", 1, "--output", tmp_path / "out", *arguments)
    assert run.returncode and message in run.stderr and run.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_each_folder_draws_a_seed_and_goes_on_with_it(tmp_path):
    def generate(name, positions):
        flags = ("--positions", positions, "--workers", 1, "--output", tmp_path / name)
        return run_here("generate", "--engine", FAULTY_COMMAND, *flags)["seed"]

    assert generate("a", 20) == generate("a", 40) != generate("b", 40)
    assert shards_of(tmp_path / "a") != shards_of(tmp_path / "b")
