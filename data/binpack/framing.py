"""Finding the chunks of a binpack, also after damage."""

import re
from collections.abc import Iterator
from functools import partial
from typing import cast

from batchmate.data.binpack.chunks import HEADER, MAGIC, MAX_PAYLOAD, Chunk, DamageError, Notes
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.files.source import ChunkSource

SEARCH_BYTES = 1 << 20
FOREIGN = (
    "this is not a Stockfish binpack, which starts with BINP "
    "(Viriformat and Monty files are also called binpack, but are other formats)"
)


def binpack_chunks(source: ChunkSource) -> Iterator[Chunk]:
    # Not a generator, whose variables would keep a chunk alive for each file being mixed.
    return iter(partial(_next_chunk, source), None)


def _next_chunk(source: ChunkSource) -> Chunk | None:
    stream = source.stream
    while stream.peek(1):
        offset = stream.offset
        try:
            # Where damage is skipped, all workers must see it, to number the chunks alike.
            if source.wanted(source.index) or source.on_damage:
                payload = bytes(sound_payload(source) if source.on_damage else _payload(source))
                stream.drop(HEADER.size + len(payload))
                return source.chunk(payload, offset)
            stream.drop(HEADER.size + _payload_size(source))
        except DamageError as error:
            if source.on_damage:
                _find_sound_chunk(source)
            source.skip(error, stream.offset - offset)
        source.index += 1
    return None


def sound_payload(source: ChunkSource) -> memoryview:
    """That of the chunk ahead, which is decoded to see that it is not damaged."""
    payload = _payload(source)
    uncopied = cast("bytes", payload)  # A search may try many false starts of 100 MiB.
    Decoder(Chunk(uncopied, Notes(), source.path, source.index, source.stream.offset)).count()
    return payload


def _payload_size(source: ChunkSource) -> int:
    header = source.stream.peek(HEADER.size)
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise source.damage("a chunk does not start with BINP" if source.stream.offset else FOREIGN)
    if len(header) < HEADER.size:
        raise source.cut_short("the file is cut short in a chunk's header")
    size: int = HEADER.unpack(header)[1]
    if not 0 < size <= MAX_PAYLOAD:
        raise source.damage(f"a chunk claims {size} bytes, but must have from 34 bytes to 100 MiB")
    return size


def _payload(source: ChunkSource) -> memoryview:
    size = _payload_size(source)
    payload = source.stream.peek(HEADER.size + size)[HEADER.size :]
    if len(payload) < size:
        raise source.cut_short(
            f"the file is cut short: the chunk has {len(payload)} of {size} bytes"
        )
    return payload


def _find_sound_chunk(source: ChunkSource) -> None:
    """Search from the very next byte: a cut-short chunk's length reaches into what follows it."""
    stream = source.stream
    stream.drop(1)
    while ahead := stream.peek(SEARCH_BYTES):
        if not (found := re.search(MAGIC, ahead)):
            stream.drop(max(len(ahead) - len(MAGIC), 1))
            continue
        stream.drop(found.start())
        try:
            sound_payload(source)
        except DamageError:
            stream.drop(1)
        else:
            return
