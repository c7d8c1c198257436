"""A chunk again, with other scores and nothing else changed."""

from libc.stdint cimport int16_t

from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.encoder cimport Encoder
from batchmate.data.binpack.entry cimport Entry


def with_scores(chunk, const int16_t[::1] scores):
    """Return a payload of the chunk's first entries, one for each score, in the same chains."""
    cdef Decoder decoder = Decoder(chunk)
    cdef Encoder encoder = Encoder(split=False)
    cdef Entry entry
    cdef Py_ssize_t index = 0
    with nogil:
        while index < scores.shape[0] and decoder.next():
            entry = decoder.cursor.entry
            entry.score = scores[index]
            if decoder.cursor.starts_chain:
                encoder.end_chain()
            encoder.add_entry(&entry)
            index += 1
    return b"".join(encoder.finish())
