import io

import pytest

from batchmate.common.pgn_text import check_text, split_games

TAGS = '[Event "a {b"]\n[Result "*"]\n'


def split(text):
    games = list(split_games(io.BytesIO(text.encode())))
    assert all(text.encode()[game.offset :].strip() for game in games)
    return games


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ("1. e4 {good e5 2. Nf3 *", "'{good e5 2. Nf3 .' is not closed"),
        ("1. e4 {good e5\n\n2. Nf3 {fine} Nc6 *", "is not closed"),
        ("1. e4 good} e5 *", "closes no comment"),
        ("1. e4 (1. d4 d5 e5 2. Nf3 *", r"\( is not closed"),
        ("1. e4 (1. d4 (1. c4) e5 *", r"\( is not closed"),
        ("1. e4 1. d4) e5 *", "closes no variation"),
        ("1. e4 e5 1-0 1. d4 d5 *", "after the result"),
        ("1. E4 Nf6 *", "'E4' is not a move"),
        ("1. e4 e5 2. Nf9 Nc6 *", "'Nf9' is not a move"),
        ("1. e4 d5 2. exd Nc6 *", "'exd' is not a move"),
        ("1. o-o *", "'o-o' is not a move"),
        ("1. O\u2013O *", "is not a move"),
        ('[fen "8/8"]\n1. e4 *', "must be a tag"),
        ('[FEN "8/8\n1. e4 *', "must be a tag"),
    ],
)
def test_text_that_would_lose_moves_costs_only_its_game(moves, message):
    before, bad, after = split(f"{TAGS}1. c4 *\n\n{TAGS}{moves}\n\n{TAGS}1. c4 *\n")
    with pytest.raises(ValueError, match=message):
        check_text(bad)
    assert before.text == after.text == f"{TAGS}1. c4 *"


@pytest.mark.parametrize(
    "moves",
    [
        "1. e4 {a :-) and a ( ;} e5 *",
        "1. e4 ; a { and a (\n% a }\ne5 *",
        "1. e4 {as in Tal, 1-0\n\n1. d4 is slow\n[%clk 0:01:00]} e5 *",
        '1. e4 {see\nalso [Event "b"]} (1. d4 d5) e5!? $14 2.O-O-O 0-0 3.exd6 e.p. Z0 4.e8=Q+ N *',
    ],
)
def test_what_pgn_allows_is_left_alone(moves):
    (game,) = split(f"{TAGS}\n{moves}\n")
    check_text(game)
    assert game.text == TAGS + moves


@pytest.mark.parametrize(
    "text",
    [
        f"{TAGS}1. e4 *{TAGS}1. e4 *",
        f"{TAGS}1. e4 *\ufeff{TAGS}1. e4 *",
        f"{TAGS}1. e4 * ".replace("\n", " ") * 2,
        f"Round 1)\n\n{TAGS}\n1. e4 *\n\n{{The end}}\n\n{TAGS}1. e4 *",
    ],
)
def test_games_may_be_joined_or_pasted(text):
    assert [game.text for game in split(text)] == [f"{TAGS}1. e4 *"] * 2


def test_games_without_tags_end_at_their_results():
    assert [game.text for game in split("1. e4 1-0\n1. d4 0-1\n")] == ["1. e4 1-0", "1. d4 0-1"]
