import re
import time

import chess
import pytest

from batchmate.arena.analysis import analyst, solving, summaries
from batchmate.arena.analysis.suite import parse_problem, read_suite
from batchmate.engine.report import Variation

BACK_RANK = "6k1/5ppp/8/8/8/8/8/R3K3 w - -"
LADDER = "7k/8/8/8/8/8/R7/1R2K3 w - -"


@pytest.mark.parametrize(
    "name", ["tactics/wac", "tactics/sts-v3", "mates/mate-in-1-to-5", "mates/mated-in-1-to-3"]
)
def test_suites_read_as_python_chess_reads_them(shared, name):
    path = shared / "suites" / f"{name}.epd"
    problems, faults = read_suite(path)
    assert not faults
    for problem, line in zip(problems, path.read_text().splitlines(), strict=True):
        board, operations = chess.Board.from_epd(line)
        assert problem.game.fen().split()[:3] == board.fen().split()[:3]
        assert problem.name == " ".join(operations["id"].split())
        assert problem.best == tuple(move.uci() for move in operations.get("bm", ()))
        assert problem.mate == operations.get("dm")
        worth = map(int, operations.get("c8", "").split())
        assert problem.points == dict(zip(operations.get("c9", "").split(), worth, strict=True))


def answer(line, pv, mate=None):
    found = Variation(tuple(pv.split()), 0, (0, 1000, 0), mate)
    return solving.SuiteAnswer(parse_problem(line, "p"), found, 1, 0)


@pytest.mark.parametrize(
    ("operations", "solved", "points"),
    [
        ("bm Ra7 Kd2;", True, 0),
        ("bm Kd2;", False, 0),
        ("am Kd2;", True, 0),
        ("am Kd2, Ra7!?;", False, 0),
        ('0 1 BM a1a7; id "a; bm Kd2"', True, 0),
        ("0 1; bm Ra7", True, 0),
        ('bm Kd2; c8 "10 4"; c9 "e1d2 a1a7";', False, 4),
        ('c0 "Ra7=10, Ra8#=3";', True, 10),
        ('c0 "depth=10";', None, 0),
        ("bm #1;", False, 0),
        ("", None, 0),
    ],
)
def test_what_solves_a_position(operations, solved, points):
    marked = answer(f"{BACK_RANK} {operations}", "a1a7")
    assert (marked.solved, marked.points) == (solved, points)


def test_mates_are_counted_by_length_and_checked():
    in_two, in_three = "a2a7 h8g8 b1b8", "e1e2 h8g8 a2a7 g8h8 b1b8"
    answers = [
        answer(f"{LADDER} dm 2;", in_two, 2),
        answer(f"{LADDER} dm 2;", in_three, 3),
        answer(f"{LADDER} dm 2;", "a2a7"),
        answer(f"{LADDER} dm 2; id false;", "a2a7 h8g8 b1b7", 2),
        answer(f"{LADDER} dm 3; id short;", in_two, 2),
        answer(f"{LADDER} dm -2; id side;", in_two, 2),
    ]
    assert summaries.suite(solving.figures(answers) | {"skipped": 0}).splitlines() == [
        "dm  positions  announced  within dm  shorter",
        "-2  1          0          0          0",
        "2   4          2          1          0",
        "3   1          1          1          1",
        "",
        "mates announced: 3 of 6",
        "contradictions: 3",
        "  false: the line announced as #2 is no such mate",
        "  short: #2 is shorter than dm 3",
        "  side: #2 is a mate for the other side than dm -2",
        "solved: 2 of 6",
    ]


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ("bm Qa8;", "illegal san"),
        ("bm;", "needs a move"),
        ("dm soon;", "dm needs a number"),
        ('id "a; bm Ra8;', "not closed"),
        ('id "a" bm Ra8;', "semicolon is missing"),
        ('c8 "10 2"; c9 "a1a8";', "each move"),
    ],
)
def test_a_bad_operation_is_named(operations, message):
    with pytest.raises(ValueError, match=message):
        parse_problem(f"{BACK_RANK} {operations}", "")


SUITE = f"""{BACK_RANK} bm Ra8#; id "é";
{BACK_RANK} am Ra8#;
8/8 w - - bm e4;
7k/R7/8/8/8/8/8/1R2K3 b - - dm -1;
"""


def test_a_suite_gives_a_table_and_a_count(analyse, tmp_path):
    text = analyse("a.epd", content=SUITE)
    assert re.search(r"^é +bm Ra8# +Ra8# +#1 +\d+ +solved$", text, re.MULTILINE)
    assert re.search(r"^line 2 +am Ra8# .* FAILED$", text, re.MULTILINE)
    assert text.endswith("lines skipped: 1\nsolved: 2 of 3\n")
    assert "a.epd, line 3: bad FEN" in analyse.stderr
    figures = analyse("a.epd", "--json", "--output", "table.txt")
    assert (figures["solved"], figures["total"], figures["skipped"]) == (2, 3, 1)
    assert (tmp_path / "table.txt").read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("\ufeff# A title\r\n\r\n" + SUITE.replace("\n", " \r\n\ufeff"), []),
        (SUITE.replace("\n", "\r").replace(" ", "\t").replace('"é"', "“é”"), []),
        (SUITE.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
)
def test_an_untidy_suite_reads_as_a_clean_one(analyse, content, flags):
    figures = analyse("A.EPD.txt", "--json", *flags, content=content)
    assert [record["solved"] for record in figures["positions"]] == [True, False, True]
    assert figures["positions"][0]["id"] == "é"


def test_short_searches_with_a_large_network_share_batches(analyse, shared, monkeypatch):
    lines = (shared / "suites/tactics/wac.epd").read_text().splitlines(keepends=True)[:16]
    content, flags = "".join(lines) + SUITE, ("--model", shared / "networks/tinygyal-8.pb")
    think_many, spans = analyst.think_many, []

    def timed(*arguments):
        began = time.perf_counter()
        reports = list(think_many(*arguments))
        spans.append(time.perf_counter() - began)
        yield from reports

    def positions(*flags):
        flags = *flags, "--option", "Hash=64", "--json"
        return analyse("a.epd", *flags, content=content, nodes=30)["positions"]

    monkeypatch.setattr(analyst, "think_many", timed)
    positions()
    together = positions(*flags)
    assert len(spans) == 1 and 0 < sum(row["seconds"] for row in together) < spans[0] + 0.01
    monkeypatch.setattr(analyst, "sharing_pays", lambda *arguments: False)
    for row, alone in zip(together, positions(*flags), strict=True):
        assert row | {"seconds": 0} == alone | {"seconds": 0}


def test_a_time_limit_is_the_time_for_each_position(analyse):
    flags = "--movetime", 100, "--json"
    figures = analyse("a.fen", *flags, content=chess.STARTING_FEN, nodes=None)
    assert figures["positions"][0]["seconds"] >= 0.05
    assert figures["total"] == 0
