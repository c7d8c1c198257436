from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.encoder cimport Encoder
from batchmate.data.binpack.entry cimport make_storable

from batchmate.common.errors import DataError

cdef enum:
    PIECE_BYTES = 1 << 20


cdef class EntryFormat:
    cdef Py_ssize_t read_entry(self, const char* data, Py_ssize_t size, Entry* entry,
                               const char** fault) noexcept nogil:
        return 0

    cdef int write_entry(self, const Entry* entry, char* out) noexcept nogil:
        return 0

    def parse(self, const unsigned char[::1] data not None, Encoder encoder not None):
        """Encode the whole entries in `data`, up to `entry_end`. A bad one raises DataError."""
        cdef Py_ssize_t size = len(data)
        cdef const char* fault = NULL
        cdef Entry entry
        self.entry_start = self.entry_end = 0
        with nogil:
            while self.entry_end < size:
                self.entry_start = self.entry_end
                self.entry_end += self.read_entry(<const char*>&data[self.entry_start],
                                                  size - self.entry_start, &entry, &fault)
                if fault or self.entry_end == self.entry_start:
                    break
                if make_storable(&entry, False):
                    encoder.add_entry(&entry)
        if fault:
            raise DataError(fault.decode())

    def render(self, Decoder decoder not None):
        """Return about a mebibyte of the decoder's next entries; nothing once they run out."""
        cdef bytearray piece = bytearray(
            min(<size_t>PIECE_BYTES, 8 * decoder.cursor.size) + MAX_ENTRY_BYTES)
        cdef char* out = piece
        cdef Py_ssize_t size = 0, limit = len(piece) - MAX_ENTRY_BYTES
        with nogil:
            while size <= limit and decoder.next():
                size += self.write_entry(&decoder.cursor.entry, out + size)
        return out[:size]
