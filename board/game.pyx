from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from batchmate.board.bitboards cimport WHITE, count_squares
from batchmate.board.exchange cimport exchange_value
from batchmate.board.mate cimport find_mate
from batchmate.board.movegen cimport legal_moves
from batchmate.board.notation cimport MAX_FEN_LENGTH, move_text, parse_fen, parse_move, write_fen
from batchmate.board.position cimport (
    MAX_MOVES,
    NO_MOVE,
    count_repetitions,
    is_capture,
    is_dead,
    occupied,
    play,
)

import reprlib

from batchmate.common.errors import PositionError

START_FEN = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
MAX_PLIES = 20_000  # The longest game that the 75-move rule allows has 17,697.

cdef object quoter = reprlib.Repr()
quoter.maxstring = 120


cdef class Game:
    """Starts at `fen` and plays `moves`, given as UCI text. Bad input raises PositionError."""

    def __init__(self, fen=None, moves=(), *, bint chess960=False):
        cdef bytes text = (START_FEN if fen is None else fen).encode(errors="replace")
        cdef const char* fault
        reserve(self, 1)
        self.length, self.chess960 = 1, chess960
        fault = parse_fen(self.line, text, len(text), chess960)
        if fault:
            raise PositionError(f"bad FEN {quoter.repr(fen)}: {fault.decode()}")
        for move in moves:
            self.push(move)

    def __dealloc__(self):
        PyMem_Free(self.line)

    @staticmethod
    def from_board(board):
        """Convert a `chess.Board`. History before a null move is left out."""
        if board.uci_variant != "chess":
            raise PositionError(f"only chess and Chess960 are played, not {board.uci_variant}")
        plies = 0
        while plies < len(board.move_stack) and board.move_stack[len(board.move_stack) - 1 - plies]:
            plies += 1
        recent = board.copy(stack=plies)
        return Game(recent.root().fen(shredder=True, en_passant="fen"),
                    [move.uci() for move in recent.move_stack], chess960=board.chess960)

    def to_board(self):
        """Convert to a `chess.Board`, history included."""
        import chess  # Slow to import, and the engine seldom needs it.

        cdef char text[MAX_FEN_LENGTH]
        cdef int index
        fen = text[:write_fen(self.line, True, text)].decode()
        board = chess.Board(fen, chess960=self.chess960)
        for index in range(1, self.length):
            board.push(chess.Move.from_uci(move_text(self.line[index].last_move, self.chess960)))
        return board

    cdef const Position* current(self) noexcept nogil:
        return &self.line[self.length - 1]

    cdef int append(self, Move move) except -1:
        if self.length > MAX_PLIES:
            raise PositionError(f"a game may have at most {MAX_PLIES} plies")
        reserve(self, self.length + 1)
        self.line[self.length] = self.line[self.length - 1]
        play(&self.line[self.length], move)
        self.length += 1
        return 0

    cdef Move parse(self, str text) except? 0:
        cdef bytes encoded = text.encode(errors="replace")
        cdef Move move = parse_move(self.current(), encoded, len(encoded))
        if move == NO_MOVE:
            raise PositionError(f"illegal move {quoter.repr(text)} in {self.fen()}")
        return move

    def push(self, str move):
        self.append(self.parse(move))

    def pop(self):
        if self.length == 1:
            raise IndexError("no move to take back")
        self.length -= 1

    def copy(self):
        cdef Game twin = Game.__new__(Game)
        reserve(twin, self.length)
        memcpy(twin.line, self.line, self.length * sizeof(Position))
        twin.length, twin.chess960 = self.length, self.chess960
        return twin

    def fen(self):
        cdef char text[MAX_FEN_LENGTH]
        return text[:write_fen(self.current(), self.chess960, text)].decode()

    def legal_moves(self):
        cdef Move moves[MAX_MOVES]
        cdef int index, count = legal_moves(self.current(), moves)
        return [move_text(moves[index], self.chess960) for index in range(count)]

    def spell(self, str move):
        """Return a legal move as this game writes it."""
        return move_text(self.parse(move), self.chess960)

    def is_capture(self, str move):
        return is_capture(self.current(), self.parse(move))

    def exchange_value(self, str move):
        return exchange_value(self.current(), self.parse(move))

    def mating_move(self):
        cdef Move moves[MAX_MOVES]
        cdef int index = find_mate(self.current(), moves, legal_moves(self.current(), moves))
        return None if index < 0 else move_text(moves[index], self.chess960)

    def ending(self):
        """Name the rule that ends the game here, claimable draws included, or return None."""
        cdef Move moves[MAX_MOVES]
        if not legal_moves(self.current(), moves):
            return "checkmate" if self.in_check else "stalemate"
        if is_dead(self.current()):
            return "dead position"
        if self.rule50 >= 100:
            return "fifty moves"
        return "repetition" if self.repetitions >= 2 else None

    def perft(self, int depth):
        return count_lines(self.current(), depth) if depth > 0 else 1

    @property
    def key(self):
        return self.current().key

    @property
    def white_to_move(self):
        return self.current().mover == WHITE

    @property
    def in_check(self):
        return self.current().checkers != 0

    @property
    def can_castle(self):
        """Whether either side still holds a right."""
        return self.current().castling != 0

    @property
    def piece_count(self):
        return count_squares(occupied(self.current()))

    @property
    def ply(self):
        return self.current().ply

    @property
    def rule50(self):
        return self.current().rule50

    @property
    def repetitions(self):
        """How often the position has stood before."""
        return count_repetitions(self.line, self.length)


cdef int reserve(Game game, int length) except -1:
    cdef void* grown
    if length > game.capacity:
        grown = PyMem_Realloc(game.line, 2 * length * sizeof(Position))
        if not grown:
            raise MemoryError
        game.line, game.capacity = <Position*>grown, 2 * length
    return 0


cdef uint64_t count_lines(const Position* position, int depth) except? 0:
    cdef Move moves[MAX_MOVES]
    cdef Position child
    cdef int index, count = legal_moves(position, moves)
    cdef uint64_t total = 0
    if depth == 1:
        return count
    if depth == 4:
        PyErr_CheckSignals()
    for index in range(count):
        child = position[0]
        play(&child, moves[index])
        total += count_lines(&child, depth - 1)
    return total
