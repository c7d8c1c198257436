"""Printing text that may come from a user's file, which must not drive their terminal."""

import re
from typing import TextIO

# All but the tab and line endings.
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def printable(text: str) -> str:
    """Letter for letter, so that columns stay in line."""
    return CONTROL.sub("\ufffd", text)


def echo(*parts: object, sep: str = " ", end: str = "\n", file: TextIO | None = None) -> None:
    """Every command's `print`."""
    print(printable(sep.join(map(str, parts))), end=end, file=file, flush=True)
