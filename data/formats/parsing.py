"""Making chunks of the entries in a `.plain` or `.bin` file."""

from collections.abc import Iterator

from batchmate.common.errors import DataError
from batchmate.common.text import MAX_BLANK_RUN, TOO_BLANK, wide_encoding
from batchmate.data.binpack.chunks import Chunk
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.source import ChunkSource
from batchmate.data.formats.extensions import entry_format, extension

PIECE_BYTES = 256 << 10
LINE_ENDS = bytes.maketrans(b"\r\x1a", b"\n\n")  # Windows's `copy` ends a file with Ctrl-Z.


def parsed_chunks(source: ChunkSource) -> Iterator[Chunk]:
    """Damage costs one entry here, not a chunk."""
    stream, parser = source.stream, entry_format(source.path)
    encoder = Encoder(keep_counters=True)
    is_text = extension(source.path) == ".plain"
    encoding = wide_encoding(bytes(stream.peek(4))) if is_text else None
    offset = blank_run = 0
    while stored := stream.peek(PIECE_BYTES):
        is_last = len(stored) < PIECE_BYTES
        piece = _as_ascii(stored, encoding) if encoding else bytes(stored)
        if is_text:  # Blank lines are ignored, so this serves for any line ending.
            piece = piece.translate(LINE_ENDS) + b"\n" * is_last
        try:
            parser.parse(piece, encoder)
        except DataError as error:
            start, end = (
                _size(stored, n, encoding) for n in (parser.entry_start, parser.entry_end)
            )
            source.skip(source.damage(str(error), start), end - start)
        blank_run = blank_run + len(piece) if is_text and piece.isspace() else 0
        if blank_run > MAX_BLANK_RUN:
            raise source.damage(TOO_BLANK)
        if is_last and blank_run >= stream.offset + len(piece):
            source.skip(source.cut_short("the file has only blank lines"), blank_run)
        if not parser.entry_end and not blank_run:
            problem = "the file ends inside an entry" if is_last else "no entry ends here"
            source.skip(source.cut_short(problem), len(stored))
        stream.drop(_size(stored, parser.entry_end, encoding) or len(stored))
        for payload in encoder.take():
            yield source.chunk(payload, offset)
            offset = stream.offset
    for payload in encoder.finish():
        yield source.chunk(payload, offset)


def _as_ascii(stored: memoryview, encoding: str) -> bytes:
    """A byte for each character of UTF-16 text. Whatever an entry needs is ASCII."""
    return str(stored, encoding, "replace").replace("\ufeff", " ").encode("ascii", "replace")


def _size(stored: memoryview, characters: int, encoding: str | None) -> int:
    """How many of the stored bytes the first `characters` take."""
    if encoding is None:
        return characters
    return len(str(stored, encoding, "replace")[:characters].encode(encoding))
