"""What `.plain` and `.bin` share: each entry stands alone, and is read or written in turn."""

from batchmate.data.binpack.entry cimport Entry

cdef enum:
    MAX_ENTRY_BYTES = 256


cdef class EntryFormat:
    cdef readonly Py_ssize_t entry_start, entry_end  # of the latest one parsed, good or bad

    # Reads from the front of `data`, and returns the entry's size: 0 if it is not all there.
    # Sets `fault` for a bad one. Leaves `make_storable` to the caller.
    cdef Py_ssize_t read_entry(self, const char* data, Py_ssize_t size, Entry* entry,
                               const char** fault) noexcept nogil

    # Returns the size written, which is at most MAX_ENTRY_BYTES.
    cdef int write_entry(self, const Entry* entry, char* out) noexcept nogil
