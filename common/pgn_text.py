"""Cutting PGN into games, and finding the text in them that python-chess would silently misread."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple, TextIO

from batchmate.common.errors import DataError

MAX_GAME_BYTES = 4 << 20
TAG = re.compile(r'^\[\w+\s+"', re.MULTILINE)
COMMENT_OR_TAG = re.compile(r'\{[^}]*|;.*|^%.*|(?P<tag>\[\w+\s+"(?:[^"\\]|\\.){0,999}"\]\s*)')
FIRST_MOVE = re.compile(r"1\.\s*[a-hN]")
RESULT = re.compile(r"(?<!\S)(?:1-0|0-1|1/2-1/2|\*)(?!\S)")
NOT_MOVES = re.compile(r"\{[^}]*\}?|;.*|^[%\[].*", re.MULTILINE)
WORD = re.compile(r"[\w♔-♟:\u2013-]+")
SQUARE = re.compile(r"[a-h][1-8]")
MOVE = re.compile(r"[\d-]*[KQRBNP]?[a-h]?[1-8]?[-x]?[a-h][1-8]|O-O|0-0|Z0|\d+$")
LIKE_A_MOVE = re.compile(r"[^\W\d]\d|^(?:[KQRBN]x?|[a-h]x)[a-h]$|^[oO0](?:[\u2013-]?[oO0]){1,2}$")
# The tags that change what the moves mean.
LIKE_A_VITAL_TAG = re.compile(r"\[\s*(?:FEN|Variant|Result)\b", re.IGNORECASE)
VITAL_TAG = re.compile(r'\[(?:FEN|Variant|Result)\s+"[^"]*"\]')


class GameText(NamedTuple):
    offset: int
    size: int
    text: str
    is_last: bool = False


class LongGameError(DataError):
    def __init__(self, offset: int) -> None:
        super().__init__("a game is longer than 4 MiB")
        self.offset = offset


class Line(NamedTuple):
    size: int
    text: str
    moves: str  # the text without comments and tags
    in_comment: bool  # at its start


def split_games(binary: BinaryIO, encoding: str = "utf-8") -> Iterator[GameText]:
    """Leaves out headings and other text between games."""
    with io.TextIOWrapper(binary, encoding, "surrogateescape", newline="") as file:
        for part in _split(file):
            moves = NOT_MOVES.sub(lambda found: found[0] if _is_open(found[0]) else " ", part.text)
            if TAG.search(part.text) or SQUARE.search(moves):
                yield part


def _split(file: TextIO) -> Iterator[GameText]:
    """Drops blank lines among tags and moves, where python-chess would start a new game."""
    lines: list[str] = []
    start = offset = 0
    has_moves = has_ended = after_blank = False
    for line in _lines(file):
        starts_moves = (after_blank or has_ended) and FIRST_MOVE.match(line.text)
        is_next = has_moves and (starts_moves or TAG.match(line.text))
        if not line.in_comment and (is_next or (has_ended and not line.text)):
            yield GameText(start, offset - start, "\n".join(lines))
            lines, start, has_moves, has_ended = [], offset, False, False
        offset += line.size
        after_blank = not line.text
        if line.text or line.in_comment:
            lines.append(line.text)
            has_moves |= bool(line.text) and not line.text.startswith(("[", "%", ";"))
        if line.moves:
            has_ended = bool(RESULT.fullmatch(line.moves.split()[-1].rpartition(")")[2]))
        if offset - start > MAX_GAME_BYTES:
            raise LongGameError(start)
    yield GameText(start, offset - start, "\n".join(lines), is_last=True)


def _lines(file: TextIO) -> Iterator[Line]:
    in_comment = False
    for raw in iter(partial(file.readline, MAX_GAME_BYTES), ""):
        # A comment that is never closed costs its own game, and not those after it.
        in_comment = in_comment and not TAG.match(raw.removeprefix("\ufeff"))
        for piece in [raw] if in_comment else filter(None, _cut_at_tags(raw)):
            text = piece.strip().strip("\ufeff")
            scanned = "{" * in_comment + text
            moves = NOT_MOVES.sub(" ", scanned).strip()
            yield Line(len(piece.encode(errors="surrogateescape")), text, moves, in_comment)
            in_comment = any(map(_is_open, NOT_MOVES.findall(scanned)))


def _cut_at_tags(raw: str) -> Iterator[str]:
    """Pasted games and joined files have tags that share a line, whose rest would be lost."""
    start = 0
    for found in COMMENT_OR_TAG.finditer(raw):
        if found["tag"]:
            yield from (raw[start : found.start()], found["tag"])
            start = found.end()
    yield raw[start:]


def _is_open(comment: str) -> bool:
    return comment.startswith("{") and not comment.endswith("}")


def check_text(game: GameText) -> None:
    """Raise ValueError where python-chess would drop or change moves without a word."""
    hint = ", or the file is cut short" if game.is_last else ""
    for text in NOT_MOVES.findall(game.text):
        # A comment that lacks its } runs on through the moves to the end of the next one.
        if _is_open(text) or (text[0] == "{" and SQUARE.search(text, 0, text.rfind("{"))):
            raise ValueError(f"the comment {text[:20].strip()!r} is not closed{hint}")
        if LIKE_A_VITAL_TAG.match(text) and not VITAL_TAG.fullmatch(text):
            raise ValueError(f'{text[:20]!r} must be a tag like [FEN "..."] or [Result "*"]{hint}')
    moves = NOT_MOVES.sub(" ", game.text)
    if "}" in moves:
        raise ValueError("a } closes no comment")
    _, *after = RESULT.split(_main_line(moves, hint), maxsplit=1)
    if SQUARE.search("".join(after)):
        raise ValueError("there are moves after the result")
    for word in WORD.findall(moves):  # Sf3 would be read as a pawn move, and o-o as nothing.
        if LIKE_A_MOVE.search(word) and not MOVE.match(word):
            raise ValueError(f"{word[:20]!r} is not a move such as e4, Nxf3 or O-O, in English")


def _main_line(moves: str, hint: str) -> str:
    depth, kept = 0, []
    for part in re.split(r"([()])", moves):
        depth += (part == "(") - (part == ")")
        if depth < 0:
            raise ValueError("a ) closes no variation")
        if depth == 0 and part != ")":
            kept.append(part)
    if depth:
        raise ValueError(f"a variation's ( is not closed{hint}")
    return " ".join(kept)
