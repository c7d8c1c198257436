"""Sets of squares as 64-bit integers: a1 is bit 0, b1 bit 1, h8 bit 63."""

from libc.stdint cimport uint8_t, uint64_t

ctypedef uint64_t Bitboard

cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #include <stdlib.h>
    static __inline int bm_lowest(unsigned __int64 b) {
        unsigned long index; _BitScanForward64(&index, b); return (int)index; }
    static __inline int bm_highest(unsigned __int64 b) {
        unsigned long index; _BitScanReverse64(&index, b); return (int)index; }
    #ifdef _M_ARM64
    #define bm_count(b) ((int)_CountOneBits64(b))
    #else
    #define bm_count(b) ((int)__popcnt64(b))
    #endif
    #define bm_flip(b) _byteswap_uint64(b)
    #else
    #define bm_lowest(b) __builtin_ctzll(b)
    #define bm_highest(b) (63 - __builtin_clzll(b))
    #define bm_count(b) __builtin_popcountll(b)
    #define bm_flip(b) __builtin_bswap64(b)
    #endif
    """
    # Neither of these two may be given an empty set.
    int lowest_square "bm_lowest"(Bitboard squares) noexcept nogil
    int highest_square "bm_highest"(Bitboard squares) noexcept nogil
    int count_squares "bm_count"(Bitboard squares) noexcept nogil
    Bitboard flip_ranks "bm_flip"(Bitboard squares) noexcept nogil

    const Bitboard EVERY_SQUARE "0xFFFFFFFFFFFFFFFFULL"
    const Bitboard FILE_A "0x0101010101010101ULL"
    const Bitboard FILE_B "0x0202020202020202ULL"
    const Bitboard FILE_H "0x8080808080808080ULL"
    const Bitboard RANK_1 "0x00000000000000FFULL"
    const Bitboard RANK_8 "0xFF00000000000000ULL"
    const Bitboard LIGHT_SQUARES "0x55AA55AA55AA55AAULL"
    const Bitboard DIAGONAL_C2_H7 "0x0080402010080400ULL"

cdef enum:
    WHITE = 0
    BLACK = 1

# Sliders use "kindergarten" tables: a multiplication packs a line's six inner squares into an
# index. They take 8 KB where magic bitboards take 800, which leaves the CPU's cache to the network.
cdef struct AttackTables:
    Bitboard pawn[2][64]
    Bitboard knight[64]
    Bitboard king[64]
    Bitboard diagonal[64]       # these two leave out the square itself
    Bitboard antidiagonal[64]
    Bitboard straight[64]       # a rook's reach on an empty board
    Bitboard across[8][64]      # by file and inner occupancy: a rank's attacks, on every rank
    Bitboard along_file[8][64]  # by rank and inner occupancy: attacks on the a-file
    Bitboard between[64][64]    # strictly between two squares on a line, else empty

cdef AttackTables ATTACKS


cdef inline Bitboard bit(int square) noexcept nogil:
    return <Bitboard>1 << square


cdef inline int pop_square(Bitboard* squares) noexcept nogil:
    """Remove and return the lowest square."""
    cdef int square = lowest_square(squares[0])
    squares[0] &= squares[0] - 1
    return square


cdef inline Bitboard forward(Bitboard squares, int color) noexcept nogil:
    return squares << 8 if color == WHITE else squares >> 8


cdef inline Bitboard all_pawn_attacks(Bitboard pawns, int color) noexcept nogil:
    return forward(((pawns & ~FILE_A) >> 1) | ((pawns & ~FILE_H) << 1), color)


cdef inline Bitboard _line_attacks(int square, Bitboard occupied, Bitboard line) noexcept nogil:
    return line & ATTACKS.across[square & 7][((occupied & line) * FILE_B) >> 58]


cdef inline Bitboard bishop_attacks(int square, Bitboard occupied) noexcept nogil:
    return (_line_attacks(square, occupied, ATTACKS.diagonal[square])
            | _line_attacks(square, occupied, ATTACKS.antidiagonal[square]))


cdef inline int _file_index(Bitboard a_file) noexcept nogil:
    return <int>((a_file * DIAGONAL_C2_H7) >> 58)


cdef inline Bitboard rook_attacks(int square, Bitboard occupied) noexcept nogil:
    cdef int file = square & 7, shift = square & 56
    cdef uint8_t inner = (occupied >> (shift + 1)) & 63
    return ((ATTACKS.across[file][inner] & (RANK_1 << shift))
            | ATTACKS.along_file[square >> 3][_file_index((occupied >> file) & FILE_A)] << file)
