"""Signed numbers in groups of seven bits, the lowest first, as Stockfish 16 compresses them."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

ctypedef fused Number:
    int16_t
    int32_t


def decode(const uint8_t[::1] packed not None, Number[::1] numbers not None):
    """Fill `numbers`. Raises ValueError unless `packed` holds exactly so many."""
    cdef Py_ssize_t place, count = 0
    cdef int64_t number = 0
    cdef int shift = 0
    for place in range(packed.shape[0]):
        if count == numbers.shape[0] or shift > 28:
            raise ValueError("too many bytes")
        number |= <int64_t>(packed[place] & 127) << shift
        shift += 7
        if packed[place] < 128:
            numbers[count] = <Number>(number - (<int64_t>(packed[place] >> 6) << shift))
            count, number, shift = count + 1, 0, 0
    if count < numbers.shape[0]:
        raise ValueError("too few numbers")
