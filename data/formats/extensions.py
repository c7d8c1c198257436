"""Telling the formats apart, which goes by a file's extension."""

from pathlib import Path

from batchmate.common.errors import DataError
from batchmate.data.files.streams import is_compressed
from batchmate.data.formats.entry_format import EntryFormat
from batchmate.data.formats.plain import Plain
from batchmate.data.formats.stockfish_bin import StockfishBin

WRITABLE = (".binpack", ".plain", ".bin")
READABLE = (*WRITABLE, ".pgn")


def extension(path: Path) -> str:
    """In lower case, and leaving out `.zst`."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def format_of(path: Path, formats: tuple[str, ...] = READABLE) -> str:
    if extension(path) not in formats:
        raise DataError(
            f"{path}: the name must end in one of {', '.join(formats)}, with or without .zst"
        )
    return extension(path)


def entry_format(path: Path) -> EntryFormat:
    """For a `.plain` or `.bin` file."""
    return Plain() if extension(path) == ".plain" else StockfishBin()


def is_seekable(path: Path) -> bool:
    """Whether a chunk can be read without reading those before it."""
    return path.suffix.lower() == ".binpack"
