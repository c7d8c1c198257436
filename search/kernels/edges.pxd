"""A node's edges, and the kernels that work on all of them at once."""

from libc.stdint cimport int8_t, int16_t, int64_t, uint8_t, uint16_t, uint32_t

cdef extern from "search/kernels/kernels.h" nogil:
    enum:
        ONE "BM_ONE"      # values and chances of a draw are stored in these parts
        FINAL "BM_FINAL"  # the flags of an edge whose value needs no visit
        HOLDS "BM_HOLDS"  # that of one that starts a perpetual check, and so is at least a draw

    # A move that has been tried, seen by the side that makes it.
    ctypedef struct Edge "bm_edge":
        int in_flight       # visits that await a batch
        int64_t visits
        int16_t value       # its child's, when a visit last came back from there
        uint16_t draw
        uint16_t prior      # the high half of a float
        int8_t mate         # if proven: plies to mate, this move included; negative if it loses
        uint8_t flags
        uint32_t child      # a link; none until evaluated
        uint16_t move       # UNNAMED plus its number, until a board has been consulted
        uint8_t moves_left
        uint8_t cycles      # in 255ths, the share of its recent visits blamed for a repetition

    # By edge. A score is `value + bonus / load`, and a proven move is barred by a value of -inf.
    ctypedef struct Candidates "bm_candidates":
        float value[1]
        float bonus[1]
        float load[1]
        float score[1]

    ctypedef struct Totals "bm_totals":
        float visits, in_flight, tried_prior

    # Sums over the tried edges. Each weighs by its visits, its prior, and its advantage.
    ctypedef struct Weighted "bm_weighted":
        float visits, weight, value, draw
        float any_sure  # whether any edge is proven, is FINAL or HOLDS

    # The first of the best scores, and the best of the rest.
    ctypedef struct Choice "bm_choice":
        float score, runner_up
        int index

    # About how many visits bring all scores down to a cutoff, and how fast that falls as it rises.
    ctypedef struct Demand "bm_demand":
        float visits, slope

    ctypedef struct Kernels "bm_edge_kernels":
        void (*total)(const Edge* edges, int count, Totals* totals) noexcept nogil
        void (*rate)(const Edge* edges, int count, float draw_value, float untried, float explore,
                     Candidates* candidates, Choice* choice) noexcept nogil
        void (*choose)(const float* scores, int count, Choice* choice) noexcept nogil
        void (*demand)(const Candidates* candidates, int count, float cutoff,
                       Demand* sums) noexcept nogil
        void (*weigh)(const Edge* edges, int count, float draw_value, float utility,
                      float sharpness, float prior_weight, Weighted* sums) noexcept nogil

# Those of the best vector level that this CPU has, up to `level`.
cdef const Kernels* kernels_for(int level) noexcept nogil
