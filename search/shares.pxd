"""Splits a node's visits among its moves by PUCT. It reads only priors, and so needs no lock."""

from libc.math cimport INFINITY
from libc.stdint cimport uint16_t

from batchmate.board.position cimport MAX_MOVES
from batchmate.search.graph cimport WEIGHTS, Node, levels_of, next_likeliest
from batchmate.search.kernels.edges cimport Candidates, Choice, Demand
from batchmate.search.task cimport Task

cdef enum:
    LEAST_SHARED_AT_ONCE = 32  # visits; fewer are quicker to give out move by move
    MOST_NEWTON_STEPS = 8

# One node's moves, as they stood when it was locked.
cdef struct Rating:
    Candidates candidates
    Choice best
    int opened, upcoming
    float untried      # the value of a move with no visits
    float bonus_scale  # turns an unopened move's weight into its bonus

# How its visits are split.
cdef struct Shares:
    int count
    uint16_t edges[MAX_MOVES + 1]
    uint16_t visits[MAX_MOVES]  # by edge; zeros between nodes


cdef inline void rate(Candidates* candidates, int index, float value, float bonus,
                      float load) noexcept nogil:
    candidates.value[index], candidates.bonus[index], candidates.load[index] = value, bonus, load
    candidates.score[index] = value + bonus / load


cdef inline int visits_while_best(const Candidates* candidates, int best, float runner_up,
                                  int visits) noexcept nogil:
    """Visits in flight shrink only the bonus, so a batch spreads out without biasing values."""
    cdef float gap = runner_up - candidates.value[best]
    if visits == 1 or not gap > 0:
        return visits
    return <int>min(max(candidates.bonus[best] / gap - candidates.load[best] + 1, <float>1),
                    <float>visits)


cdef inline void give(Shares* shares, int index, int visits) noexcept nogil:
    shares.edges[shares.count] = index
    shares.count += not shares.visits[index]
    shares.visits[index] += visits


cdef inline void add_load(Candidates* candidates, int index, int visits) noexcept nogil:
    rate(candidates, index, candidates.value[index], candidates.bonus[index],
         candidates.load[index] + visits)


cdef inline float upcoming_bonus(const Node* node, const Rating* rating) noexcept nogil:
    """Of the unopened moves, only the likeliest can be best."""
    if rating.opened == node.count:
        return -INFINITY
    return rating.bonus_scale * WEIGHTS[levels_of(node)[rating.upcoming]]


cdef inline float score_after(const Candidates* candidates, int index, int visits) noexcept nogil:
    return candidates.value[index] + candidates.bonus[index] / (candidates.load[index] + visits)


cdef inline float cutoff_for(const Task* task, const Node* node, int visits,
                             Rating* rating) noexcept nogil:
    """The score to which about that many visits bring the best moves down, or else infinity.

    It opens the moves that are above it. Demand is convex, so Newton's steps rise to the answer,
    unless a node has so many visits that one more makes no difference to a float.
    """
    cdef Candidates* candidates = &rating.candidates
    cdef Demand demand
    cdef float cutoff = -INFINITY, bonus = upcoming_bonus(node, rating), excess
    cdef int index, _step
    for index in range(rating.opened):
        cutoff = max(cutoff, score_after(candidates, index, visits))
    while rating.untried + bonus > cutoff:
        task.kernels.demand(candidates, rating.opened, rating.untried + bonus, &demand)
        if not demand.visits < visits:
            cutoff = rating.untried + bonus
            break
        rate(candidates, rating.opened, rating.untried, bonus, 1)
        cutoff = max(cutoff, score_after(candidates, rating.opened, visits))
        rating.opened, rating.upcoming = rating.opened + 1, next_likeliest(node, rating.upcoming)
        bonus = upcoming_bonus(node, rating)
    for _step in range(MOST_NEWTON_STEPS):
        task.kernels.demand(candidates, rating.opened, cutoff, &demand)
        excess = demand.visits - visits
        if excess < 0:
            return cutoff
        cutoff += (excess + 2) / demand.slope
    return INFINITY


cdef inline int share_at_once(const Task* task, const Node* node, int visits, Rating* rating,
                              Shares* shares) noexcept nogil:
    """Gives out nearly what `share_out` would one by one, and returns the few visits left."""
    cdef Candidates* candidates = &rating.candidates
    cdef float cutoff = cutoff_for(task, node, visits, rating)
    cdef int index, share
    for index in range(rating.opened):
        if visits and candidates.score[index] > cutoff:
            share = visits_while_best(candidates, index, cutoff, visits)
            give(shares, index, share)
            add_load(candidates, index, share)
            visits -= share
    return visits


cdef inline void share_out(const Task* task, const Node* node, int visits, Rating* rating,
                           Shares* shares) noexcept nogil:
    cdef Candidates* candidates = &rating.candidates
    cdef Choice* best = &rating.best
    cdef float bonus, newcomer
    cdef int index, share
    cdef bint in_bulk = True
    shares.count = 0
    while True:
        bonus = upcoming_bonus(node, rating)
        newcomer = rating.untried + bonus
        if newcomer > best.score:
            index, share, rating.opened = rating.opened, 1, rating.opened + 1
            rate(candidates, index, rating.untried, bonus, 1)
        elif best.score > -INFINITY:
            index = best.index
            share = visits_while_best(candidates, index, max(best.runner_up, newcomer), visits)
        else:
            return
        give(shares, index, share)
        visits -= share
        if not visits:
            return
        add_load(candidates, index, share)
        if newcomer > best.score:
            rating.upcoming = next_likeliest(node, rating.upcoming)
        # A line that must have its first visit has an infinite score, which a cutoff cannot see.
        if visits >= LEAST_SHARED_AT_ONCE and in_bulk and best.runner_up < INFINITY:
            visits, in_bulk = share_at_once(task, node, visits, rating, shares), False
            if not visits:
                return
        task.kernels.choose(candidates.score, rating.opened, best)
