"""Fills the attack tables when imported."""


cdef Bitboard ray(int square, int file_step, int rank_step, Bitboard occupied) noexcept:
    """The squares from `square` in one direction, up to and with the first occupied one."""
    cdef int file = (square & 7) + file_step, rank = (square >> 3) + rank_step
    cdef Bitboard reached = 0
    while 0 <= file < 8 and 0 <= rank < 8 and not reached & occupied:
        reached |= bit(8 * rank + file)
        file += file_step
        rank += rank_step
    return reached


cdef Bitboard line(int square, int file_step, int rank_step, Bitboard occupied) noexcept:
    return (ray(square, file_step, rank_step, occupied)
            | ray(square, -file_step, -rank_step, occupied))


cdef void fill_square_tables(int square) noexcept:
    cdef int file_step, rank_step, target
    cdef Bitboard targets
    ATTACKS.pawn[WHITE][square] = all_pawn_attacks(bit(square), WHITE)
    ATTACKS.pawn[BLACK][square] = all_pawn_attacks(bit(square), BLACK)
    ATTACKS.diagonal[square] = line(square, 1, 1, 0)
    ATTACKS.antidiagonal[square] = line(square, 1, -1, 0)
    ATTACKS.straight[square] = line(square, 1, 0, 0) | line(square, 0, 1, 0)
    for file_step in range(-2, 3):
        for rank_step in range(-2, 3):
            if abs(file_step * rank_step) == 2:
                ATTACKS.knight[square] |= ray(square, file_step, rank_step, EVERY_SQUARE)
            elif max(abs(file_step), abs(rank_step)) == 1:
                ATTACKS.king[square] |= ray(square, file_step, rank_step, EVERY_SQUARE)
                targets = ray(square, file_step, rank_step, 0)
                while targets:
                    target = pop_square(&targets)
                    ATTACKS.between[square][target] = (
                        ray(square, file_step, rank_step, bit(target)) ^ bit(target))


cdef void fill_slider_tables(int place, int inner) noexcept:
    cdef Bitboard on_file = 0
    cdef int rank
    for rank in range(1, 7):
        if inner >> (rank - 1) & 1:
            on_file |= bit(8 * rank)
    ATTACKS.across[place][inner] = line(place, 1, 0, inner << 1) * FILE_A
    ATTACKS.along_file[place][_file_index(on_file)] = line(8 * place, 0, 1, on_file)


cdef void fill_tables() noexcept:
    cdef int square, place, inner
    for square in range(64):
        fill_square_tables(square)
    for place in range(8):
        for inner in range(64):
            fill_slider_tables(place, inner)


fill_tables()
