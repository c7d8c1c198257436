import chess.pgn
import pytest

from batchmate.common.errors import DataError
from batchmate.data import DataSet
from tests.data.helpers import entries_of

GAME = '[Event "?"]\n[Result "0-1"]\n\n1. f3 {-0.50/9 1s} e5 {+0.75/9}\n2. g4 Qh4# {+M1/1} 0-1\n'


@pytest.fixture
def read(tmp_path):
    def run(text, on_damage=None):
        (tmp_path / "a.pgn").write_bytes(text.encode())
        return entries_of(tmp_path / "a.pgn", on_damage)

    return run


def python_chess_entries(path):
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while game := chess.pgn.read_game(file):
            board = game.board()
            white_result = {"1-0": 1, "0-1": -1}.get(game.headers["Result"], 0)
            for move in game.mainline_moves():
                if move and not (board.chess960 and board.is_castling(move)):
                    stored = board.copy(stack=False)
                    stored.castling_rights *= not board.chess960
                    result = white_result if board.turn else -white_result
                    yield stored.fen(), move.uci(), board.ply(), result
                board.push(move)


def test_the_whole_suite_agrees_with_python_chess(shared):
    paths = sorted((shared / "suites" / "pgn").glob("*.pgn"))
    assert len(paths) == 12
    for path in paths:
        found = [(fen, move, ply, result) for fen, move, _, ply, result in entries_of(path)]
        assert found == list(python_chess_entries(path)), path.name


def test_cute_chess_scores_are_the_movers_in_centipawns(shared):
    path = shared / "suites" / "pgn" / "stockfish-learning.pgn"
    scores = [entry[2] for entry in entries_of(path)]
    assert scores[:8] == [32002, 32002, 32002, 0, 69, 0, 56, 0]
    assert scores.count(32002) == 3
    assert DataSet(path).units() == {100}


@pytest.mark.parametrize(
    ("moves", "scores"),
    [
        ("e4 {+M3/5 0.05s} e5 {-M2/5, 0.1s} Nf3 {(Nc6) 1000.00/1}", [31997, -31998, 31506]),
        ("e4 {played 1/2 the time} e5 (c5 {+1.00/1}) Nf3 {1.5s}", [32002] * 3),
        ("e4 {[%eval 0.3] [%clk 0:01:00]} e5 {a} {[%eval -1.25,20]} Nf3", [32002, -30, -125]),
        ("{[%eval #2]} e4 {[%eval #1]} e5 {[%eval #-3]} Nf3", [31997, -31998, -31994]),
        ("e4 {+0.31 14/20 510 9} e5 {-0.28 13/19 480 8} Nf3 {+M3 4/4 1 9}", [31, -28, 31997]),
        ("e4 {d=9, wv=0.31, mt=5} e5 {d=9, wv=0.28,} Nf3 {wv=-M4}", [31, -28, -31996]),
        ("f4 e6 {[%eval M2]} g4 {[%eval -M1]} Qh4#", [32002, 32002, 31997, 31999]),
        ("e4 {0.30/18 2} e5 {0,32/18 2} Nf3 {#3/9 1}", [30, -32, 31995]),
        ("e4 {0.30/18} e5 {-2.00/18} Nf3 {2.10/9}", [30, -200, 210]),
        ("e4 {+0.30/18} e5 {+0.32/18} Nf3 {+0.20/9}", [30, 32, 20]),
        (
            "e4 {-2.0/9} e5 {-2.0/9} d4 {-3.0/9} d5 {-3.0/9} c4 {-4.0/9}",
            [-200, 200, -300, 300, -400],
        ),
        ("e4 {[%eval 31,18]} e5 {[%eval 2]} Nf3", [32002, -31, 200]),
    ],
)
def test_score_comments(read, moves, scores):
    assert [entry[2] for entry in read(f"{moves} *")] == scores


@pytest.mark.parametrize(
    "text",
    [
        (GAME * 2).replace("\n", "\r\n"),
        (GAME * 2).replace("\n", "\r"),
        (GAME * 2).replace("\n", "\n\n\n"),
        f"\ufeff{GAME}\ufeff{GAME}",
        (GAME * 2).replace("?", "Sf3").replace("g4", "g2-g4 {Sg4} ; Sg4\n").replace(" e5", " 1…e5"),
        f"My games\n\n{GAME}\n{GAME.rstrip()}",
        (GAME.partition("\n\n")[2] + "\n") * 2,
    ],
)
def test_untidy_files_read_as_a_clean_one(read, text):
    assert [entry[1:] for entry in read(text)] == 2 * [
        ("f2f3", -50, 0, -1),
        ("e7e5", 75, 1, 1),
        ("g2g4", 32002, 2, -1),
        ("d8h4", 31999, 3, 1),
    ]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (GAME.replace("g4", "g5"), "illegal san: 'g5'"),
        (GAME.replace("Event", "Variant").replace("?", "Atomic"), "not atomic"),
        (GAME.replace("Event", "FEN"), "fen"),
        (GAME.replace("} 0-1", "} 1-0"), "says 0-1, but the moves end with 1-0"),
        (GAME[:40], "is not closed"),
        (GAME.replace("2. g4", "{ 2. g4"), "is not closed"),
        (GAME.replace("2. g4", "( 2. g4"), "is not closed"),
        (GAME.replace("f3", "Sf3"), "'Sf3' is not a move"),
        (GAME.replace("1. f3", "1.nf3"), "'nf3' is not a move"),
    ],
)
def test_a_bad_game_is_named_or_skipped(read, bad, message):
    with pytest.raises(DataError, match=f"a.pgn: chunk 1, byte {len(GAME)}: game 2: .*{message}"):
        read(GAME + bad)
    losses = []
    assert read(GAME + bad, losses.append) == read(GAME)
    assert [loss.lost_bytes for loss in losses] == [len(bad.encode())]


def test_whites_view_is_turned_into_the_movers(shared):
    scores = [entry[2] for entry in entries_of(shared / "cases" / "02-white-view-scores.pgn")]
    assert scores == [30, -32, 31, -810, 825, -840, 845, -850]


def test_a_level_game_is_read_like_the_games_before_it(read):
    won = "1. e4 {+2.0/9} e5 {+2.0/9} d4 {+3.0/9} d5 {+3.0/9} c4 {+4.0/9} *\n"
    assert [entry[2] for entry in read(f"{won}1. e4 {{+0.3/9}} e5 {{+0.4/9}} *")][-2:] == [30, -40]


def test_other_text_is_refused(read):
    with pytest.raises(DataError, match="no game"):
        read("Nothing to see.\n")


def test_latin_1_reads_as_utf_8_does(read, tmp_path):
    (tmp_path / "b.pgn").write_bytes(GAME.replace("?", "é").encode("latin-1"))
    assert entries_of(tmp_path / "b.pgn") == read(GAME)
