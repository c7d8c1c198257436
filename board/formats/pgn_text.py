"""Cutting PGN into games, and a game into tokens. Every character is part of some token."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from batchmate.common.text import TextError, read_lines

MAX_GAME_BYTES = 4 << 20
MAX_TAGS = 1000

DASH = r"[-\u2010-\u2015\u2212]"
TO = rf"[ ]?(?:{DASH}|:)[ ]?"
RESULT = rf"1{TO}0|0{TO}1|(?:1/2|½)(?:{TO}(?:1/2|½))?|0[.,]5{TO}0[.,]5"
# Many programs do not escape the quotation marks and backslashes in a value.
TAG_VALUE = r'(?:[^"\\\n]|\\.){0,9999}(?="[ \t]*\])|.{0,9999}?'
TAG = rf'\[[ \t]*(?P<name>\w+)[ \t]*["“](?P<value>{TAG_VALUE})["”][ \t]*\]'
MOVE = rf"""
    (?:[KQRBNP♔-♟]?[a-h]?[1-8]?(?:[x\u00d7:]|{DASH})?[a-h][1-8](?:=?[QRBNqrbn♕-♘♛-♞])?
    | [O0o](?:{DASH}[O0o]){{1,2}} | -- | Z0 | 0000 | @@@@)
    (?:[ ]?e\.p\.)? (?:\+\+|\#|\+(?!/?(?:{DASH}|=)))? (?!\w)
"""
# Joining files leaves byte-order marks between them, and Windows's `copy` a Ctrl-Z.
SPACE = r"[\s,\0\x1a\u200b\ufeff]"
TOKEN = re.compile(
    rf"""(?P<escape>^%.*) | (?P<space>{SPACE}+)
    | (?P<comment>\{{[^}}]*\}}? | ;.*)
    | (?P<tag>{TAG}) | (?P<bad_tag>\[[ ]*\w+(?:[ "].*|$))
    | (?P<open>\() | (?P<close>\))
    | (?P<result>(?:{RESULT})(?![\w./]|{DASH}\w) | \*)
    | (?P<move>{MOVE})
    | (?P<number>\d{{1,9}}(?:[ ]*[.…])+ | \d{{1,9}}(?!\S) | [.…]+)
    | (?P<nag>\$\d{{1,3}}(?!\d))
    | (?P<symbol>[!?]{{1,2}} | (?:(?![!?$*,;(){{}}\[\]♔-♟])[^\w\s])+)
    | (?P<word>[^\s(){{;]+)""",
    re.VERBOSE | re.MULTILINE,
)
STARTS_WITH_TAG = re.compile(r'\ufeff?\[\w+\s+"')
FIRST_MOVE_NUMBER = re.compile(r"1 *\.")
SQUARE = re.compile(r"[a-h][1-8]")


class GameText(NamedTuple):
    """`offset` and `size` are the file's bytes that it takes, and `line` is its first."""

    text: str
    line: int = 1
    offset: int = 0
    size: int = 0


class _Start(NamedTuple):
    """Where a game may start."""

    part: int
    line: int
    offset: int


@dataclass
class _GameSoFar:
    start: _Start
    parts: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    tags_before_gap: int = 0  # the last blank line among them
    after_gap: _Start | None = None
    has_words: bool = False
    has_moves: bool = False
    has_ended: bool = False
    depth: int = 0

    def next_start(self, token: re.Match[str], here: _Start, breaks: int) -> _Start | None:
        """Where the next game starts, if `token` is a part of it. `breaks` are the line endings
        before the token."""
        kind = token.lastgroup
        if kind in ("tag", "bad_tag"):
            return self._next_start_for_tag((token["name"] or "").lower(), here, breaks)
        if self.has_ended and breaks > (kind == "comment"):
            return here
        if kind == "number" and self.depth <= 0 and FIRST_MOVE_NUMBER.fullmatch(token[0]):
            # Books may have a game on each line, with neither tags nor results.
            is_apart = breaks > 1 and self.has_moves if self.tags else breaks and self.has_words
            return here if is_apart or self.has_ended else None
        return None

    def _next_start_for_tag(self, name: str, here: _Start, breaks: int) -> _Start | None:
        """A game may have only tags, and some programs put blank lines among a game's tags."""
        if self.has_words or not self.tags:
            return here
        if breaks > 1:
            self.tags_before_gap, self.after_gap = len(self.tags), here
        if name in self.tags[: self.tags_before_gap] or (name == "event" and breaks > 1):
            return self.after_gap
        return here if name == self.tags[0] and name in ("event", "fen") else None

    def note(self, token: re.Match[str]) -> None:
        kind = token.lastgroup
        if kind in ("tag", "bad_tag"):
            self.tags.append((token["name"] or "?").lower())
            if len(self.tags) > MAX_TAGS:
                reason = f"a game has more than {MAX_TAGS} tags"
                raise TextError(self.start.line, self.start.offset, reason)
        elif kind != "comment":
            self.has_words = True
            self.has_moves |= kind in ("move", "word") and bool(SQUARE.search(token[0]))
            self.has_ended |= kind == "result" and self.depth <= 0
            self.depth += (kind == "open") - (kind == "close")

    def finish(self, end: _Start) -> Iterator[GameText]:
        """Gives nothing for a heading or other text between games."""
        text = "".join(self.parts[: end.part])
        if self.tags or self.has_moves or text.rfind("{") > text.rfind("}"):
            yield GameText(text, self.start.line, self.start.offset, end.offset - self.start.offset)

    def rest(self, start: _Start) -> "_GameSoFar":
        tags = self.tags[self.tags_before_gap :] if start.part < len(self.parts) else []
        return _GameSoFar(start, self.parts[start.part :], tags)


def split_games(file: io.BufferedReader, encoding: str | None = None) -> Iterator[GameText]:
    game, breaks, in_comment = _GameSoFar(_Start(0, 1, 0)), 1, False
    number = end = 0
    for line in read_lines(file, encoding):
        game.parts.append("\n" * (line.number - number - 1))  # So that errors name the right line.
        number, end, text = line.number, line.end, line.text.rstrip("\r\n")
        # A comment that is never closed costs its own game, and not those after it.
        in_comment = in_comment and not STARTS_WITH_TAG.match(text)
        column = 0
        if in_comment:
            column, breaks = text.find("}") + 1 or len(text), 0
            in_comment = "}" not in text
        game.parts.append(text[:column])
        for token in TOKEN.finditer(text, column):
            if token.lastgroup == "escape":
                breaks -= 1
                break
            if token.lastgroup != "space":
                here = _Start(len(game.parts), number, line.offset + token.start())
                if start := game.next_start(token, here, breaks):
                    yield from game.finish(start)
                    game = game.rest(start)
                game.note(token)
                breaks, in_comment = 0, token[0][0] == "{" and token[0][-1] != "}"
            game.parts.append(token[0])
        game.parts.append("\n")
        breaks += 1
        if end - game.start.offset > MAX_GAME_BYTES:
            raise TextError(game.start.line, game.start.offset, "a game is longer than 4 MiB")
    yield from game.finish(_Start(len(game.parts), number, end))
