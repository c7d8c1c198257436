"""The report in a real browser, with real keys and clicks."""

import os
import shutil

import chess.pgn
import pytest

from batchmate.arena.analysis.run import Request, run_analysis
from batchmate.engine.limits import Limits
from batchmate.engine.options import Options
from tests.arena.analysis.conftest import SCHOLARS_MATE
from tests.arena.analysis.test_games import games_in
from tests.browser import Browser
from tests.conftest import missing

MARKUP = "</script><img src=x onerror=alert(1)><!-- <b>&amp; $script é"
GAMES = [
    f'[White "{MARKUP}"]\n[Event "{MARKUP}"]\n\n'
    + SCHOLARS_MATE.replace("e4", f"e4 {{{MARKUP} [%clk 0:01:00]}}"),
    f'[Variant "{MARKUP}"]\n\n1. e4 *\n',
    # Black starts. En passant, a promotion, a null move, and castling that swaps king and rook.
    '[Variant "Chess960"]\n[FEN "rk6/3p3P/8/4P3/8/8/8/5KR1 b Ga - 0 30"]\n\n'
    "30... d5 31. exd6 O-O-O 32. O-O -- 33. h8=N *\n",
    '[White "No moves"]\n\n*\n',
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "a.pgn").write_text("\n".join(GAMES), encoding="utf-8")
    request = Request(folder / "a.pgn", folder / "a.html", Options(), Limits(nodes=300), "Test")
    figures, _ = run_analysis(request, None, print, lambda done, total: None)
    return request.output, figures


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")) or os.name != "posix":
        missing("Chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, report):
    browser.open(report[0].as_uri())
    yield browser
    assert browser.seen("Runtime.exceptionThrown", "Log.entryAdded") == []
    requests = {sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")}
    assert requests == {report[0].as_uri()}


def drawn(page):
    """The pieces by where they are drawn, as if White were at the bottom."""
    pieces = page.each("#pieces use", "['x', 'y', 'href'].map(name => node.getAttribute(name))")
    return {chess.square(int(x) // 45, 7 - int(y) // 45): name for x, y, name in pieces}


def expected(board):
    return {
        square: f"#{chess.COLOR_NAMES[piece.color]}-{chess.piece_name(piece.piece_type)}"
        for square, piece in board.piece_map().items()
    }


def boards(text):
    game = games_in(text)[0]
    return [game.board(), *(node.board() for node in game.mainline())]


def heading(page):
    return page.each("#verdict h2 span")[0]


def test_keys_step_through_every_game(page):
    for text in (GAMES[0], GAMES[2], GAMES[3]):
        for board in boards(text):
            assert drawn(page) == expected(board)
            page.press("ArrowRight")
        assert drawn(page) == expected(board)
        page.press("Home", "ArrowLeft")
        assert drawn(page) == expected(boards(text)[0])
        page.press("]")
    page.press("[", "End", "ArrowLeft", "ArrowLeft")
    assert heading(page).startswith("32. O-O")
    page.press("f")
    turned = {63 - square: name for square, name in expected(boards(GAMES[2])[-3]).items()}
    assert drawn(page) == turned


def test_arrows_point_at_the_favourite_moves(page):
    page.press("End", "ArrowLeft")
    matrix = "node.transform.baseVal.consolidate().matrix"
    tip = f"new DOMPoint(node.points[3].x, 0).matrixTransform({matrix})"
    (point,) = page.each("#arrows .best", f"{tip}.toJSON()")
    assert chess.square(int(point["x"] // 45), 7 - int(point["y"] // 45)) == chess.F7
    page.press("a")
    assert page.each("#arrows polygon") == []


def test_a_click_on_the_graph_jumps_to_the_move(page):
    page.click("#plot", across=6 / 7)
    assert page.each("#verdict h2 span") == ["3…Nf6??", "#1"]
    assert page.each("#odds span") == ["White wins 100%", "Draw 0%", "Black wins 0%"]
    assert page.each("#moves [aria-current]") == ["Nf6??"]
    assert page.value("location.hash") == "#1/6"
    white_area = page.each("#graph .white", "node.getAttribute('points')")[0]
    assert white_area.endswith(" 1000,0 1000,0 1000,1000")


def test_the_better_line_can_be_played_and_left(page):
    page.click("#move-6")
    board = boards(GAMES[0])[5]
    page.press("b")
    board.push_san(page.each("#verdict [aria-current]")[0].removeprefix("3…"))
    assert drawn(page) == expected(board) != expected(boards(GAMES[0])[6])
    page.press("Escape")
    assert drawn(page) == expected(boards(GAMES[0])[6])
    page.press("End", "p")
    assert heading(page) == "3…Nf6??"


def test_each_side_has_its_accuracy(page, report):
    review = report[1]["reviews"][0]
    assert page.each(".accuracy b") == [
        f"{review[side]['accuracy']}%" for side in ("white", "black")
    ]
    assert review["black"]["blunders"] >= 1
    assert page.each(".counts .blunder b")[1] == str(review["black"]["blunders"])


def test_names_and_comments_stay_text(page):
    page.press("ArrowRight")
    assert page.each(".comment") == page.each("#details") == page.each(".name")[:1] == [MARKUP]
    assert page.value("document.title") == f"{MARKUP} \u2013 Black"
    assert page.each("#broken li") == [f"Game 2: unsupported variant: {MARKUP}"]
    assert page.each("img") == []


def test_it_fits_a_phone(page):
    page.resize(360, 700)
    fits = page.value("document.documentElement.scrollWidth <= innerWidth")
    page.resize(1280, 800)
    assert fits
