import io
import random

import chess.pgn
import pytest

from batchmate.board.formats.pgn import PgnError, parse_game
from batchmate.board.formats.pgn_text import split_games

TAGS = '[Event "a {b"]\n[Result "*"]\n'


def split(text):
    data = text if isinstance(text, bytes) else text.encode()
    return list(split_games(io.BufferedReader(io.BytesIO(data))))


def read(text):
    return list(map(parse_game, split(text)))


def movetext(game):
    return game.accept(chess.pgn.StringExporter(headers=False, columns=None))


def summary(games):
    return [(len(list(game.mainline())), game.headers["Result"]) for game in games]


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ("1. e4 {good e5 2. Nf3 *", "'{good e5 2. Nf3 .' is not closed"),
        ("1. e4 {good e5\n\n2. Nf3 {fine} Nc6 *", "is not closed"),
        ("1. e4 {good} } e5 *", "closes no comment"),
        ("1. e4 (1. d4 d5 e5 2. Nf3 *", r"\( is not closed"),
        ("1. e4 (1. d4 (1. c4) e5 *", r"\( is not closed"),
        ("1. e4 1. d4) e5 *", "closes no variation"),
        ("1. e4 e5 1-0 2. d4 d5 *", "after the result"),
        ("1. E4 Nf6 *", "'E4' is not a move"),
        ("1. e4 e5 2. Nf9 Nc6 *", "'Nf9' is not a move"),
        ("1. e4 d5 2. exd Nc6 *", "'exd' is not a move"),
        ("1. e4 e5 2. d4 ed *", "'ed' is not a move"),
        ("1. e4 e5 2. N f3 N c6 *", "'N f3' is not a move"),
        ("1. e4 e5 2. ♘ f3 *", "'♘' is not a move"),
        ("1. e4 e5 1. Nf3 Nc6 *", "move 1 comes again"),
        ("7. e4 e5 *", "starts at move 7"),
        ("1. e4 f6 2. Qh5+ -- *", "null move"),
        ('[FEN "8/8\n1. e4 *', "must be a tag"),
        ('[Result "1-0"]\n1. e4 *', "two Result tags"),
    ],
)
def test_text_that_would_lose_moves_costs_only_its_game(moves, message):
    before, bad, after = split(f"{TAGS}1. c4 *\n\n\n\n{TAGS}{moves}\n\n{TAGS}1. c4 *\n")
    with pytest.raises(PgnError, match=f"line 9: .*{message}"):
        parse_game(bad)
    assert movetext(parse_game(before)) == movetext(parse_game(after)) == "1. c4 *"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1. e4 {a :-) and a ( ;} e5 *", "1. e4 { a :-) and a ( ; } 1... e5 *"),
        ("1. e4 ; a { and a }\n% a }\ne5 *", "1. e4 { a ( and a ) } 1... e5 *"),
        (
            "1. e4 {Tal, 1-0\n\n1. d4\n[%clk 0:01:00]} *",
            "1. e4 { Tal, 1-0\n\n1. d4\n[%clk 0:01:00] } *",
        ),
        ('1. e4 {see\nalso [Event "b"]} *', '1. e4 { see\nalso [Event "b"] } *'),
        (
            "1.e4!? $14 e5± 2.♘f3= ♞c6 N 3 Bb5+- a6 +/= *",
            "1. e4 $5 $14 e5 $16 2. Nf3 $10 Nc6 $146 3. Bb5 $18 a6 $14 *",
        ),
        (
            "1. e2\u2013e4 a6, 2. Pe5 2…d5 3. e:d6 e.p. Z0 *",
            "1. e4 a6 2. e5 d5 3. exd6 -- *",
        ),
        (
            "1. e4 e5 2. Nf3 Nf6 3. Be2 Be7 4. o-o 0\u20130 ½",
            "1. e4 e5 2. Nf3 Nf6 3. Be2 Be7 4. O-O O-O 1/2-1/2",
        ),
        (
            "1. e4 → e5 (1... e4 2. d4) 2. d4 (or so) 1:0 on time",
            "1. e4 { → } 1... e5 { (1... e4 2. d4) } 2. d4 { (or so) } { on time } 1-0",
        ),
    ],
)
def test_every_token_reaches_the_game(written, meant):
    (game,) = read(f"{TAGS}\n{written}\n")
    assert movetext(game).replace(" } { ", " ") == meant.replace(" } { ", " ")


def test_tags_are_read_as_their_writers_meant_them():
    tags = r"""[white "A \"B\" \\"] [ Black "C "D" E" ]
        [Path "C:\games\"]
        [Note "a"] [Note "b"]
        [fen "4k3/8/8/8/8/8/4P3/4K3 w - - 0 1"]"""
    (game,) = read(tags)
    names = ("White", "Black", "Path", "Note")
    assert [game.headers[name] for name in names] == ['A "B" \\', 'C "D" E', "C:\\games\\", "a; b"]
    assert len(game.board().piece_map()) == 3


@pytest.mark.parametrize(
    "text",
    [
        f"{TAGS}1. e4 *{TAGS}1. e4 *",
        f"{TAGS}1. e4 *\ufeff{TAGS}1. e4 *",
        f"{TAGS}1. e4 * ".replace("\n", " ") * 2,
        f"Round 1)\n\n{TAGS}\n1. e4 *\n\n{{The end}}\n\n{TAGS}1. e4 *",
        f"{TAGS}1. e4\n{TAGS}1. e4\n".replace("\n", "\n\n"),
        "My games\n1. e4 * 1. e4 *\nThe end",
    ],
)
def test_games_may_be_joined_or_pasted(text):
    assert list(map(movetext, read(text))) == ["1. e4 *"] * 2


@pytest.mark.parametrize(
    ("number", "games"),
    [
        (1, [(0, "*"), (4, "1-0")]),
        (3, [(6, "0-0"), (0, "0-0"), (2, "1-0")]),
        (17, [(0, "*")] * 3),
        (18, [(0, "0-1"), (8, "1-0")]),
        (19, [(2, "*")] * 3),
        (20, [(2, "1-0"), (8, "1-0")]),
        (21, [(2, "1/2-1/2")]),
        (25, [(8, "1-0")]),
        (27, [(4, "1-0")]),
        (28, [(3, "1-0")]),
    ],
)
def test_plies_and_results_of_awkward_files(shared, number, games):
    (path,) = (shared / "cases").glob(f"{number:02}-*.pgn")
    assert summary(read(path.read_bytes())) == games


def test_a_game_with_only_tags_keeps_them_to_itself():
    games = read('[White "A"]\n[WhiteElo "9"]\n\n[Site "s"]\n[White "B"]\n\n1. e4 *')
    assert [(game.headers["Site"], game.headers.get("WhiteElo")) for game in games] == [
        ("?", "9"),
        ("s", None),
    ]


def test_an_authors_marks_and_comments_stay(shared):
    (game,) = read((shared / "cases" / "24-author-marks.pgn").read_bytes())
    assert movetext(game).replace(" } { ", " ") == (
        "{ intro } 1. e4 { [%eval 0.30,40] deep } 1... e5 { my long note } 2. Qh5 $16 Nc6 $10 "
        "3. Bc4 $1 Nf6 $13 ( 3... g6 { ok note2 } ) 4. Qxf7# { after result } 1-0"
    )


def test_real_files_read_as_python_chess_reads_them(shared):
    for path in (shared / "suites" / "pgn").glob("*.pgn"):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            wanted = list(iter(lambda: chess.pgn.read_game(file), None))
        for game, twin in zip(read(path.read_bytes()), wanted, strict=True):
            for name, value in twin.headers.items():
                assert game.headers[name] == value or "\ufffd" in value, path.name
            assert movetext(game).split() == movetext(twin).split(), path.name


def test_a_real_file_has_one_name_in_two_encodings(shared):
    data = (shared / "suites" / "pgn" / "odds-latin1.pgn").read_bytes()
    names = [game.headers[side] for game in read(data) for side in ("White", "Black")]
    counts = [data.count("François André".encode(encoding)) for encoding in ("utf-8", "cp1252")]
    assert all(counts)
    assert names.count("François André Philidor") == sum(counts)


def test_damaged_text_is_read_or_refused_and_never_crashes():
    rng, text = (
        random.Random(0),
        f"{TAGS}\n1. e4 {{a}} e5 $1 (1... c5 N (1... e6)) 2. Nf3 ; b\n1-0\n" * 2,
    )
    outcomes = set()
    for _ in range(1500):
        letters = list(text)
        for _ in range(3):
            letters[rng.randrange(len(letters))] = rng.choice('(){}[]";%\n .$N0²é\0')
        for game in split("".join(letters)):
            try:
                outcomes.add(type(parse_game(game)))
            except PgnError:
                outcomes.add(PgnError)
    assert outcomes == {chess.pgn.Game, PgnError}
