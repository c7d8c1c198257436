import chess
import pytest

from batchmate.arena.openings import OpeningSettings, read_openings
from batchmate.common.errors import DataError

FEN = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq -"


def boards(openings):
    return [opening.game().fen().split()[:4] for opening in openings]


def test_the_pgn_and_epd_forms_of_a_book_agree(shared):
    games = read_openings(shared / "suites/openings/8moves-1000.pgn")
    assert len(games) == 1000
    assert boards(games) == boards(read_openings(shared / "suites/openings/8moves-1000.epd"))


@pytest.mark.parametrize(
    ("name", "chess960"),
    [
        ("openings/chess960-starts.epd", True),
        ("openings/chess960-starts.epd", False),
        ("pgn/cutechess-fischerrandom.pgn", False),
    ],
)
def test_chess960_books_keep_their_castling(shared, name, chess960):
    for opening in read_openings(shared / "suites" / name, chess960=chess960, plies=4):
        board = chess.Board(opening.fen, chess960=opening.chess960)
        assert board.clean_castling_rights().bit_count() == 4


@pytest.mark.parametrize(
    ("rank", "rights", "chess960"),
    [
        ("1rk4r", "HBhb", True),
        ("1rk4r", "KQkq", True),
        ("r3k2r", "HAha", False),
        ("4k2r", "KQkq", False),
    ],
)
def test_castling_rights_tell_chess960(tmp_path, rank, rights, chess960):
    (tmp_path / "a.epd").write_text(f"{rank}/pppppppp/8/8/8/8/PPPPPPPP/{rank.upper()} w {rights} -")
    assert read_openings(tmp_path / "a.epd")[0].chess960 == chess960


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.epd", f'\ufeff\r\n# King\'s pawn\r\n{FEN} bm e5; id "é";\r\n\r\n'),
        ("A.FEN", f"  {FEN} 0 1"),
        ("a.txt", f"{chess.STARTING_FEN} moves e2e4\r\n\x1a"),
        ("a.PGN", '\ufeff[Event "é"]\r\n\r\n1. e4 (1. d4) {best by test} *\r\n\r\n\r\n'),
    ],
)
def test_untidy_books_read_as_clean_ones(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert boards(read_openings(tmp_path / name)) == [FEN.split()]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.epd", f"{FEN}\n8/8 w - -", "line 2"),
        ("a.pgn", "1. e4 *\n\n1. e5 *", "game 2"),
        ("a.pgn", "1. f3 e5 2. g4 Qh4# 0-1", "no opening"),
        ("a.pgn", "not chess at all", "no opening"),
        ("a.pgn", "1. e4 e5 2. Sf3 *", "game 1: line 1: 'Sf3' is not a move"),
        ("a.pgn", "1. e4 {best e5 *", "game 1: line 1: the comment .* is not closed"),
        ("a.pgn", "1. e4 (1. d4 e5 *", "game 1: line 1: a variation.* is not closed"),
        ("a.bin", "", r"a \.pgn"),
    ],
)
def test_a_bad_book_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=message):
        read_openings(tmp_path / name)


def test_invented_openings_are_seeded_and_varied():
    def invent(seed):
        return list(map(OpeningSettings(seed=seed).load(), range(30)))

    assert invent(0) == invent(0) != invent(1)
    assert len(set(invent(0))) == 30


@pytest.mark.parametrize(
    "text",
    [
        '[Event "?"]\n1. e4 e5\n2. d4 *\n[Event "?"]\n1. c4 *\n',
        '[Event "?"]\n\n\n\n1. e4 e5\n\n2. d4 *\n\n\n\n[Event "?"]\n\n\n\n1. c4 *\n\n',
        "1. e4 e5 2. d4\n\n1. c4\n",
    ],
)
def test_spacing_does_not_change_a_books_games(tmp_path, text):
    (tmp_path / "a.pgn").write_text(text)
    moves = [opening.moves for opening in read_openings(tmp_path / "a.pgn")]
    assert moves == [("e2e4", "e7e5", "d2d4"), ("c2c4",)]


def test_games_that_notepad_saved_are_read_as_games(tmp_path):
    (tmp_path / "book.PGN.txt").write_text("1. e4 *")
    assert boards(read_openings(tmp_path / "book.PGN.txt")) == [FEN.split()]
