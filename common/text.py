"""Reading users' text, which may be UTF-8, UTF-16 with its byte-order mark, or Windows-1252."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from batchmate.common.errors import DataError

MAX_LINE_LENGTH = 4 << 20
MAX_BLANK_RUN = 1 << 20
TOO_BLANK = "there is more than 1 MiB of blank lines"
# Latin-1 has the five bytes that Windows-1252 leaves undefined.
BYTE_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


class TextLine(NamedTuple):
    number: int  # from 1
    offset: int  # in bytes
    end: int
    text: str  # with its line ending


class TextError(DataError):
    """Text cannot be read any further. Whoever opened the file adds its name."""

    def __init__(self, line: int, offset: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.offset = offset


def decode(data: bytes) -> str:
    if data.isascii():  # Spares most runs an import that takes longer than they do.
        return data.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, BYTE_ENCODINGS).unicode_markup or ""


def wide_encoding(start: bytes) -> str | None:
    """The kind of UTF-16 or UTF-32 that the first four bytes announce, if any."""
    if start.isascii():
        return None
    from bs4.dammit import EncodingDetector

    _, encoding = EncodingDetector.strip_byte_order_mark(start)
    return None if encoding == "utf-8" else encoding


def read_lines(file: io.BufferedReader, encoding: str | None = None) -> Iterator[TextLine]:
    """Unless the encoding is named or announced, each line is decoded alone.

    A file may be endless, joined from several, or have its only accent after a gigabyte. Of a run
    of blank lines, only the first is given.
    """
    encoding = encoding or wide_encoding(file.peek(4)[:4])
    blank_run = end = 0
    # Latin-1 gives each byte a character, and so only finds the line endings.
    with io.TextIOWrapper(file, encoding or "latin-1", newline="") as lines:
        for number, line in enumerate(_bounded(lines), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise TextError(number, end, "a line is longer than 4 MiB")
            data = line.encode(lines.encoding)
            offset, end = end, end + len(data)
            blank_run = blank_run + len(line) if line.isspace() else 0
            if blank_run > MAX_BLANK_RUN:
                raise TextError(number, offset, TOO_BLANK)
            if blank_run <= len(line):
                yield TextLine(number, offset, end, line if encoding else decode(data))


def _bounded(file: io.TextIOWrapper) -> Iterator[str]:
    try:
        while line := file.readline(MAX_LINE_LENGTH + 1):
            yield line
    except UnicodeError:
        raise TextError(0, 0, f"the text is not {file.encoding}, or is cut short") from None
