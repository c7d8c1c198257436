"""`.plain`: six lines of text an entry."""

from libc.stdio cimport snprintf
from libc.string cimport memchr, memcmp, memcpy, strlen

from batchmate.board.notation cimport MAX_MOVE_LENGTH, parse_fen, parse_move, write_fen, write_move
from batchmate.board.position cimport NO_MOVE, Position
from batchmate.data.binpack.entry cimport Entry
from batchmate.data.formats.entry_format cimport EntryFormat

cdef enum:
    FEN = 0
    MOVE = 1
    SCORE = 2
    PLY = 3
    RESULT = 4
    END = 5
    UNKNOWN = 6
    EVERY_KEY = (1 << END) - 1

cdef const char* KEYS[UNKNOWN]
KEYS[:] = [b"fen", b"move", b"score", b"ply", b"result", b"e"]

cdef struct Text:
    const char* start
    Py_ssize_t size


cdef inline bint is_space(char letter) noexcept nogil:
    return letter == c" " or c"\t" <= letter <= c"\r"


cdef Text trimmed(Text text) noexcept nogil:
    while text.size and is_space(text.start[0]):
        text = Text(text.start + 1, text.size - 1)
    while text.size and is_space(text.start[text.size - 1]):
        text.size -= 1
    return text


cdef bint is_word(Text text, const char* word) noexcept nogil:
    """In either letter case."""
    cdef Py_ssize_t index
    if <size_t>text.size != strlen(word):
        return False
    for index in range(text.size):
        if text.start[index] | 32 != word[index] | 32:
            return False
    return True


cdef int take_key(Text* line) noexcept nogil:
    """Leaves the value in `line`."""
    cdef Text word = Text(line.start, 0)
    cdef int key
    while word.size < line.size and not is_space(line.start[word.size]):
        word.size += 1
    line[0] = trimmed(Text(line.start + word.size, line.size - word.size))
    for key in range(UNKNOWN):
        if is_word(word, KEYS[key]):
            return key
    return UNKNOWN


cdef bint parse_number(Text text, int low, int high, int* number) noexcept nogil:
    cdef bint signed_ = text.size and (text.start[0] == c"-" or text.start[0] == c"+")
    cdef Py_ssize_t index
    cdef int value = 0
    for index in range(signed_, text.size):
        if not c"0" <= text.start[index] <= c"9" or value > 65535:
            return False
        value = 10 * value + text.start[index] - c"0"
    number[0] = -value if signed_ and text.start[0] == c"-" else value
    return text.size > signed_ and low <= number[0] <= high


cdef class Plain(EntryFormat):
    """As in Stockfish, keys come in any order, and one left out keeps its previous value."""

    cdef int known  # a bit for each key that has a value
    cdef Position position
    cdef char move[MAX_MOVE_LENGTH]
    cdef Py_ssize_t move_size
    cdef int score, ply, result

    cdef Py_ssize_t read_entry(self, const char* data, Py_ssize_t size, Entry* entry,
                               const char** fault) noexcept nogil:
        cdef Text values[UNKNOWN + 1]
        cdef Text line
        cdef const char* line_end
        cdef int key = UNKNOWN, given = 0, repeated = 0
        # Files that are joined end to end can have a byte-order mark before any entry.
        cdef Py_ssize_t used = 3 if size >= 3 and not memcmp(data, b"\xef\xbb\xbf", 3) else 0
        while key != END:
            line_end = <const char*>memchr(data + used, c"\n", size - used)
            if not line_end:
                return 0
            line = trimmed(Text(data + used, line_end - data - used))
            used = line_end - data + 1
            if line.size:
                key = take_key(&line)
                repeated |= given & 1 << key
                values[key], given = line, given | 1 << key
        if repeated & EVERY_KEY:
            fault[0] = "an entry has a key twice; its line `e` may be missing"
        elif given & 1 << UNKNOWN and ~given & EVERY_KEY:
            fault[0] = "an entry lacks a key, and has an unknown one"
        else:
            fault[0] = self.take_values(values, given)
        if not fault[0]:
            fault[0] = self.fill(entry)
        if fault[0]:
            self.known = 0
        return used

    cdef const char* take_values(self, const Text* values, int given) noexcept nogil:
        cdef const char* fault
        if given & 1 << FEN:
            fault = parse_fen(&self.position, values[FEN].start, values[FEN].size, False)
            if fault:
                return fault
        if given & 1 << MOVE:
            self.move_size = values[MOVE].size if values[MOVE].size <= MAX_MOVE_LENGTH else 0
            memcpy(self.move, values[MOVE].start, self.move_size)
        if given & 1 << SCORE and not parse_number(values[SCORE], -32768, 32767, &self.score):
            return "a score must be a whole number from -32768 to 32767"
        if given & 1 << PLY and not parse_number(values[PLY], 0, 65535, &self.ply):
            return "a ply must be a whole number from 0 to 65535"
        if given & 1 << RESULT and not parse_number(values[RESULT], -1, 1, &self.result):
            return "a result must be 1, 0 or -1"
        self.known |= given
        if ~self.known & EVERY_KEY:
            return "an entry needs fen, move, score, ply and result"
        return NULL

    cdef const char* fill(self, Entry* entry) noexcept nogil:
        cdef Text move = Text(&self.move[0], self.move_size)
        entry.position = self.position
        entry.position.ply, entry.score, entry.result = self.ply, self.score, self.result
        entry.move = parse_move(&entry.position, move.start, move.size)
        if entry.move == NO_MOVE and not is_word(move, b"a1a1") and not is_word(move, b"0000"):
            return "a move is illegal"
        return NULL

    cdef int write_entry(self, const Entry* entry, char* out) noexcept nogil:
        cdef Position position = entry.position
        cdef int size = 4
        position.en_passant = entry.en_passant
        memcpy(out, b"fen ", 4)
        size += write_fen(&position, False, out + size)
        memcpy(out + size, b"\nmove ", 6)
        size += 6 + write_move(entry.move, False, out + size + 6)
        return size + snprintf(out + size, 64, "\nscore %d\nply %d\nresult %d\ne\n",
                               <int>entry.score, <int>position.ply, <int>entry.result)
