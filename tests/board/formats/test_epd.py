import chess
import pytest

from batchmate.board.formats.epd import parse_record, read_positions
from batchmate.common.errors import PositionError
from batchmate.common.text import MAX_LINE_LENGTH

AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"


def test_lines_as_people_write_them(tmp_path):
    lines = [
        f"\ufeff{AFTER_E4}",
        "",
        "# a comment",
        f"  {AFTER_E4.removesuffix(' 0 1')}\t",
        f'{AFTER_E4.removesuffix(" 0 1")} bm e5; id "two moves";',
        f"{AFTER_E4} ; a remark",
        f"{AFTER_E4} [0.5]",
        f'{AFTER_E4} c9 "1-0"',
        f"position fen {AFTER_E4} moves",
        f"\ufeff{AFTER_E4.removesuffix(' 0 1')} bm e5".replace(" ", "\xa0"),
        "position startpos moves e2e4",
        "STARTPOS MOVES E2E4\x1a",
    ]
    (tmp_path / "list").write_bytes("\r\n".join(lines).encode())
    assert [game.fen() for game in read_positions(tmp_path / "list")] == [AFTER_E4] * 10


@pytest.mark.parametrize(
    ("line", "words"),
    [
        pytest.param("startpos moves e2e5", "illegal move 'e2e5'", id="illegal"),
        pytest.param(f"{AFTER_E4} e7e5", "need the word `moves`", id="no keyword"),
        pytest.param(f"{AFTER_E4} c5 g1f3", "need the word `moves`", id="like an opcode"),
        pytest.param(f"{AFTER_E4},35", "whole numbers, not '1,35'", id="column"),
        pytest.param(f"{AFTER_E4} bm e5;{AFTER_E4}", "two positions", id="joined"),
        pytest.param(f"{AFTER_E4} hmvc x;", "hmvc needs a number", id="counter"),
        pytest.param(f"{AFTER_E4}7 fmvn 3;", "fmvn is 3, but the FEN says 17", id="two counters"),
        pytest.param("s\0t\0a\0", "UTF-16", id="wide"),
        pytest.param("x" * (MAX_LINE_LENGTH + 5), "longer than", id="long"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    (tmp_path / "list").write_text(f"startpos\n\n{line}\n")
    with pytest.raises(PositionError, match=f"list, line 3: .*{words}"):
        list(read_positions(tmp_path / "list"))


@pytest.mark.parametrize("name", ["09-book-counters.epd", "30-xfen-960.epd"])
def test_counters_and_chess960_castling_are_kept(shared, name):
    (game,) = read_positions(shared / "cases" / name)
    line = (shared / "cases" / name).read_text().strip()
    board = chess.Board(line, chess960=True) if "960" in name else chess.Board.from_epd(line)[0]
    assert game.to_board().shredder_fen() == board.shredder_fen()
    assert game.fen().endswith(" 2 9" if "960" in name else " 90 75")


def test_a_nul_before_the_line_ending_is_padding(shared):
    assert len(list(read_positions(shared / "cases" / "12-nul-line-ends.epd"))) == 2


def test_an_opcode_that_comes_twice_keeps_both_operands():
    assert parse_record(f"{AFTER_E4} bm e5; BM c5;").operations == {"bm": "e5 c5"}
