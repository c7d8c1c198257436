"""What one search asks of the graph."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from batchmate.board.mop_up cimport mop_up_score
from batchmate.board.position cimport MAX_MOVES, PAWN, Position
from batchmate.search.kernels.edges cimport Kernels

cdef struct Parameters:  # described in parameters.py
    float cpuct
    float cpuct_factor
    float cpuct_base
    float surprise
    float fpu_reduction
    float fpu_own_share
    float fpu_loss_weight
    float policy_temperature
    float root_temperature
    float sharpness
    float own_weight
    float prior_weight
    float discount
    float rule50_damping
    float mop_up
    float moves_left_slope
    float moves_left_cap
    float scout_effort
    float scout_prior
    float batch_share
    float collision_share
    float node_share

cdef struct Task:
    Parameters parameters
    const Kernels* kernels
    bint has_moves_left
    float draw_value             # to the root's mover
    int lines                    # how many of the root's moves are to be ranked by their values
    int horizon                  # if not 0, only a mate within this many plies is wanted
    int64_t kept_visits          # the root's, from before this search
    uint64_t context             # the root's, as history.pxd has it
    uint8_t excluded[MAX_MOVES]  # by the root's edge


cdef inline float draw_value_at(const Task* task, int depth) noexcept nogil:
    return -task.draw_value if depth & 1 else task.draw_value


cdef inline Parameters parameters_at(Parameters parameters, const Position* root) noexcept nogil:
    """On the way to mate, values differ by hundredths at most, and have no noise to average out."""
    if parameters.mop_up and not root.by_type[PAWN] and mop_up_score(root):
        parameters.cpuct, parameters.sharpness, parameters.discount = 0.3, 100, 0.0002
        parameters.cpuct_factor = parameters.fpu_reduction = parameters.scout_effort = 0
    return parameters
