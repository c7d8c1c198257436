"""Making chunks of the entries in a `.plain` or `.bin` file."""

import codecs
from collections.abc import Iterator

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import Chunk
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.source import Source
from batchmate.data.formats.extensions import entry_format, extension

PIECE_BYTES = 256 << 10
LINE_ENDS = bytes.maketrans(b"\r\x1a", b"\n\n")  # Windows's `copy` ends a file with Ctrl-Z.


def parsed_chunks(source: Source) -> Iterator[Chunk]:
    """Damage costs one entry here, not a chunk."""
    stream, parser = source.stream, entry_format(source.path)
    encoder = Encoder(keep_counters=True)
    is_text = extension(source.path) == ".plain"
    if is_text and bytes(stream.peek(2))[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise source.damage("this is UTF-16; save it as UTF-8")
    offset = 0
    while piece := stream.peek(PIECE_BYTES):
        is_last = len(piece) < PIECE_BYTES
        if is_text:  # Blank lines are ignored, so this serves for any line ending.
            piece = memoryview(bytes(piece).translate(LINE_ENDS) + b"\n" * is_last)
        try:
            parser.parse(piece, encoder)
        except DataError as error:
            lost_bytes = parser.entry_end - parser.entry_start
            source.skip(source.damage(str(error), parser.entry_start), lost_bytes)
        if not parser.entry_end and (not is_text or bytes(piece).strip()):
            problem = "the file ends inside an entry" if is_last else "no entry ends here"
            source.skip(source.cut_short(problem), len(piece))
        stream.drop(parser.entry_end or len(piece))
        for payload in encoder.take():
            yield source.chunk(payload, offset)
            offset = stream.offset
    for payload in encoder.finish():
        yield source.chunk(payload, offset)
