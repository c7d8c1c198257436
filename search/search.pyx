"""The search as its workers see it: `gather` fills a batch, and `back_up` takes the answers."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from batchmate.board.game cimport Game
from batchmate.board.movegen cimport legal_moves
from batchmate.board.notation cimport MAX_FEN_LENGTH, move_text, write_fen
from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.nn.encoding.batch cimport Batch
from batchmate.search.backup cimport back_up_steps, cancel_steps
from batchmate.search.gathering cimport Gathering, Parameters, Step, Task
from batchmate.search.leaves cimport examine_leaves, read_leaves
from batchmate.search.reuse cimport (
    Reuse,
    drop_lost_ancestors,
    enter_root,
    leave_root,
    move_root,
    start_afresh,
)
from batchmate.search.root cimport (
    Standing,
    open_root,
    principal_variation,
    rank_moves,
    standing,
    untried_lines,
)
from batchmate.search.scout cimport FINDINGS, Finding
from batchmate.search.selection cimport select_leaves
from batchmate.search.tree cimport (
    MAX_DEPTH,
    MAX_IN_FLIGHT,
    NO_TABLE,
    TABLE_DRAW,
    Node,
    Tree,
    children_of,
    clear_tree,
    record_size,
    set_up_tree,
)
from batchmate.search.tree_copy cimport TreeCopy

import numpy as np

from batchmate.common.errors import ModelError
from batchmate.search.results import RootMove

cdef enum:
    HISTORY = 160        # positions kept before the root: the 75-move rule, and a network's eight
    STEPS_PER_LEAF = 64
    MAX_ROUNDS = 64
    PLAYOUTS_PER_LEAF = 4  # a batch is closed once draws, mates and the cache have given this many
    SPINS = 4000
    MATE_PATIENCE = 4096   # playouts spent on finding a quicker mate, at least

cdef struct MoveCopy:
    Node node
    int length
    Move pv[MAX_DEPTH]


cdef class Workspace:
    """Owns the memory of one batch's `Gathering`."""

    cdef Gathering gathering

    def __cinit__(self, int leaves):
        self.gathering.capacity = STEPS_PER_LEAF * leaves + 2 * MAX_DEPTH
        self.gathering.steps = <Step*>zeroed(self.gathering.capacity, sizeof(Step))
        self.gathering.drafts = <char*>zeroed((PLAYOUTS_PER_LEAF + 1) * leaves + 1,
                                              record_size(MAX_MOVES) + 8)
        self.gathering.line = <Position*>zeroed(HISTORY + 1 + MAX_DEPTH, sizeof(Position))

    def __dealloc__(self):
        PyMem_Free(self.gathering.steps)
        PyMem_Free(self.gathering.drafts)
        PyMem_Free(self.gathering.line)


cdef void* zeroed(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count, size)
    if not memory:
        raise MemoryError
    return memory


cdef class Search:
    """A tree and its cache in `megabytes`. It owns no thread, and any thread may call it.

    One lock guards the tree. It is held to choose leaves and to back them up, and never while
    moves are played or generated, positions encoded, or the network run.
    """

    cdef Tree tree
    cdef Task task
    cdef Reuse reuse
    cdef Finding findings[FINDINGS]
    cdef object memory, probe
    cdef dict workspaces
    cdef Gathering* pending  # the batches in flight, newest first
    cdef PyThread_type_lock mutex

    cdef Game game
    cdef object question  # the moves and the lines that were asked for
    cdef bint chess960
    cdef Position line[HISTORY + 2]
    cdef int root_index
    cdef Move allowed[MAX_MOVES]
    cdef int allowed_count, mate_wanted
    cdef int64_t playout_limit, give_up_at
    cdef uint64_t number
    cdef bint halted

    cdef readonly int64_t playouts, reused_playouts, table_hits
    cdef readonly int deepest
    cdef readonly bint has_move, finished

    def __cinit__(self, int megabytes, dict parameters, *, bint resident=False):
        """`resident` has the system map all the memory now, and not page by page in a search."""
        # NumPy asks for huge pages, which spare a big tree most of its TLB misses.
        cdef unsigned char[::1] memory = np.zeros(<size_t>megabytes << 20, np.uint8)
        if resident:
            memory.base.fill(0)
        self.memory, self.workspaces, self.halted = memory, {}, True
        self.task.parameters = <Parameters>parameters
        self.mutex = PyThread_allocate_lock()
        set_up_tree(&self.tree, <char*>&memory[0], memory.shape[0])

    def __dealloc__(self):
        if self.mutex:
            PyThread_free_lock(self.mutex)

    cdef void lock(self) noexcept nogil:
        # It is held for less time than it takes to wake a sleeping thread.
        cdef int _spin
        for _spin in range(SPINS):
            if PyThread_acquire_lock(self.mutex, NOWAIT_LOCK):
                return
        PyThread_acquire_lock(self.mutex, WAIT_LOCK)

    cdef void unlock(self) noexcept nogil:
        PyThread_release_lock(self.mutex)

    def start(self, Game game, moves=None, *, playouts=None, int lines=1, int mate=0, noise=None,
              float noise_share=0.25, probe=None, int table_pieces=0):
        """Aim at `game`'s position, keeping what the tree holds of that game.

        Only `moves` are searched, and the best `lines` of them each get a fair look. The search is
        finished at `playouts`, reused ones included, or once `lines` moves are proven to win, or
        one in `mate` plies. `noise` has a weight for each legal move, in no particular order; they
        sum to 1, and are mixed into the root's priors.

        `probe` is given FENs of `table_pieces` pieces or fewer, at most once a batch and on the
        worker's thread. For each it returns the mover's result, as 1, 0 or -1, or else None.
        """
        cdef Move allowed[MAX_MOVES]
        cdef int index, legal = legal_moves(game.current(), allowed), count = legal
        cdef Game old = self.game
        cdef int shared = shared_length(old, game)
        if noise is not None and len(noise) != legal:
            raise ValueError("the noise needs one weight for each legal move")
        if moves is not None:
            count, moves = 0, {game.parse(text) for text in moves}
            for move in moves:
                allowed[count] = move
                count += 1
        if not count:
            raise ValueError("there is no move to search")
        lines, table_pieces = min(max(lines, 1), count), table_pieces if probe else 0
        question = moves if count < legal else None, lines
        # Visits that were shared out with the tables' answers do not hold without, nor the reverse.
        if table_pieces != self.task.table_pieces:
            shared = 0
        cdef bint goes_on = (self.has_move and shared == old.length == game.length
                             and question == self.question)
        # Below the root, the network never sees a position with a mate in one.
        cdef bint lacks_priors = question != (None, 1) and game.mating_move() is not None
        self.halt()
        if old is not None and game.chess960 != self.chess960:
            self.clear()
            goes_on = False
        self.playout_limit = INT64_MAX if playouts is None else min(max(playouts, 1), INT64_MAX)
        self.probe, self.table_hits = probe, 0
        self.task.noise_share = 0 if noise is None else noise_share
        for index, weight in enumerate(() if noise is None else noise):
            self.task.noise[index] = weight
        self.game = game = game.copy()
        self.question = question
        with nogil:
            self.lock()
            if not shared:
                start_afresh(&self.tree, &self.reuse, game.length - 1)
            elif not goes_on:
                if self.has_move:
                    leave_root(&self.tree, &self.task, &self.reuse)
                move_root(&self.tree, &self.task, &self.reuse, old.line, shared - 1, game.line,
                          game.length - 1)
                if lacks_priors:
                    memset(&self.tree.root, 0, sizeof(Node))
            self.root_index = min(game.length - 1, HISTORY)
            memcpy(self.line, game.current() - self.root_index,
                   (self.root_index + 1) * sizeof(Position))
            memcpy(self.allowed, allowed, count * sizeof(Move))
            self.allowed_count, self.mate_wanted = count, mate
            self.task.lines, self.task.table_pieces = lines, table_pieces
            self.chess960 = game.chess960
            self.begin()
            self.unlock()

    cdef void begin(self) noexcept nogil:
        self.number += 1
        self.halted = self.finished = False
        self.playouts = self.deepest = 0
        self.task.horizon = MAX_DEPTH
        memset(self.findings, 0, sizeof(self.findings))
        self.protect_batches()
        self.try_root()
        if self.has_move:
            self.playouts = 1 + standing(&self.tree, &self.task).visits
        self.reused_playouts, self.task.kept_visits = self.playouts, self.tree.root.visits
        self.take_stock()

    cdef void try_root(self) noexcept nogil:
        self.has_move = open_root(&self.tree, &self.task, self.line, self.root_index,
                                  self.allowed, self.allowed_count)
        if self.has_move:
            enter_root(&self.tree, &self.task, &self.reuse)
        else:
            self.reuse.narrowed = False

    cdef void take_stock(self) noexcept nogil:
        """Decide whether the search is over, or should now look for a quicker mate."""
        cdef Standing now
        if self.finished or not self.has_move:
            return
        now = standing(&self.tree, &self.task)
        if now.wins and now.quickest_mate <= self.mate_wanted:
            self.finished = True
        elif not now.wins or self.task.lines > 1:
            self.finished = not now.open_moves or now.wins >= self.task.lines
        elif now.quickest_mate == 1:
            self.finished = True
        elif now.quickest_mate - 2 < self.task.horizon:
            self.task.horizon = now.quickest_mate - 2
            self.give_up_at = (self.playouts + MATE_PATIENCE
                               + 2 * (self.playouts - self.reused_playouts))
        else:
            self.finished = not self.mate_wanted and self.playouts >= self.give_up_at
        if self.task.lines > 1:  # A line needs a visit to have a score.
            self.playout_limit = max(self.playout_limit,
                                     self.playouts + untried_lines(&self.tree, &self.task))
        self.finished |= self.playouts >= self.playout_limit

    def halt(self):
        """Stop at once. Batches still in flight are abandoned, and their back-up does nothing."""
        with nogil:
            self.lock()
            self.halted = True
            while self.pending:
                cancel_steps(&self.tree, self.pending)
                self.retire(self.pending)
            self.unlock()

    def clear(self):
        """Forget the tree and the cache."""
        self.halt()
        with nogil:
            self.lock()
            clear_tree(&self.tree)
            start_afresh(&self.tree, &self.reuse, self.reuse.ply)
            self.has_move = False
            self.unlock()

    cdef void protect_batches(self) noexcept nogil:
        cdef Gathering* gathering = self.pending
        self.tree.ring.oldest_batch = self.tree.ring.head
        while gathering:
            self.tree.ring.oldest_batch = gathering.began_at
            gathering = gathering.next_pending

    cdef void enlist(self, Gathering* gathering) noexcept nogil:
        gathering.size = gathering.evaluated = gathering.deepest = gathering.drafts_used = 0
        gathering.playouts = gathering.collisions = gathering.probe_count = gathering.tips = 0
        gathering.findings = self.findings
        gathering.began_at, gathering.pending = self.tree.ring.head, True
        gathering.next_pending, self.pending = self.pending, gathering
        self.protect_batches()
        drop_lost_ancestors(&self.tree, &self.reuse)
        if gathering.search_number != self.number:
            gathering.search_number, gathering.root_index = self.number, self.root_index
            memcpy(gathering.line, self.line, (self.root_index + 1) * sizeof(Position))

    cdef void retire(self, Gathering* gathering) noexcept nogil:
        cdef Gathering** link = &self.pending
        while link[0] != gathering:
            link = &link[0].next_pending
        link[0], gathering.pending = gathering.next_pending, False
        self.protect_batches()

    def gather(self, Batch batch):
        """Add leaves to `batch`, which may hold other trees' leaves too.

        If this returns True, run the batch unless it is empty, then call `back_up`. False means
        that there is nothing to do before another batch comes back, or ever, if `finished`.
        """
        cdef Workspace workspace = self.workspaces.get(batch)
        cdef bint gathered
        if workspace is None:
            workspace = self.workspaces[batch] = Workspace(batch.capacity)
        if workspace.gathering.pending:
            raise RuntimeError("this batch has not been backed up")
        with nogil:
            gathered = self.fill(&workspace.gathering, batch)
        return gathered

    cdef int64_t visits_for_round(self, const Gathering* gathering, int leaves) noexcept nogil:
        """Enough to find the leaves still wanted if collisions go on as they have, or 0 to stop."""
        cdef const Gathering* other = self.pending
        cdef int64_t visits = gathering.leaves_left, allowed = self.playout_limit - self.playouts
        cdef int64_t collisions_left = (
            <int64_t>(self.task.parameters.collision_share * self.playouts) - gathering.collisions)
        if (not gathering.pending or not visits or collisions_left < 0
                or gathering.playouts >= PLAYOUTS_PER_LEAF * leaves):
            return 0
        while other:
            allowed -= other.playouts
            other = other.next_pending
        visits += min(visits * gathering.collisions // max(gathering.playouts, 1), collisions_left)
        return min(visits, allowed, MAX_IN_FLIGHT)

    cdef bint fill(self, Gathering* gathering, Batch batch) noexcept nogil:
        cdef int leaves, first, _round
        cdef int64_t visits
        cdef bint go_on
        self.lock()
        if self.halted or self.finished:
            self.unlock()
            return False
        self.enlist(gathering)
        batch.chess960 = self.chess960
        leaves = <int>min(max(self.task.parameters.batch_share * self.playouts, 1),
                          batch.capacity - batch.size)
        for _round in range(MAX_ROUNDS):
            first, gathering.leaves_left = gathering.size, leaves - gathering.evaluated
            visits = self.visits_for_round(gathering, leaves)
            if visits <= 0 or not select_leaves(&self.tree, &self.task, gathering, <int>visits):
                break
            gathering.ring = self.tree.ring
            self.unlock()
            examine_leaves(&self.tree, &self.task.parameters, gathering, first, batch)
            if gathering.evaluated == leaves:
                return True
            self.lock()
        if gathering.pending and not gathering.playouts:
            cancel_steps(&self.tree, gathering)
            self.retire(gathering)
        # With nothing else in flight, a worker that went to sleep here would never be woken.
        go_on = gathering.playouts > 0 or (gathering.size > 0 and self.pending == NULL)
        self.unlock()
        return go_on

    def back_up(self, Batch batch):
        """Take the results of this tree's leaves. Raises ModelError if one is not finite."""
        cdef Gathering* gathering = &(<Workspace?>self.workspaces[batch]).gathering
        cdef bint finite, has_moves_left = self.task.has_moves_left
        if gathering.probe_count and gathering.pending:
            self.ask_tables(gathering)
        with nogil:
            finite = read_leaves(&self.tree, &self.task.parameters, gathering, batch,
                                 &has_moves_left)
            self.lock()
            if gathering.pending and finite:
                self.task.has_moves_left = has_moves_left
                self.playouts += back_up_steps(&self.tree, &self.task, gathering)
                self.deepest = max(self.deepest, gathering.deepest)
                self.retire(gathering)
                if not self.has_move:
                    self.try_root()
                self.take_stock()
            elif gathering.pending:
                cancel_steps(&self.tree, gathering)
                self.retire(gathering)
            self.unlock()
        if not finite:
            raise ModelError("the network gave a value that is not finite, or out of range")

    cdef int ask_tables(self, Gathering* gathering) except -1:
        cdef char text[MAX_FEN_LENGTH]
        cdef int index
        fens = []
        for index in range(gathering.probe_count):
            fens.append(text[:write_fen(&gathering.probes[index].position, False, text)].decode())
        for index, result in zip(range(gathering.probe_count), self.probe(fens)):
            gathering.probes[index].step.verdict = (
                NO_TABLE if result is None else TABLE_DRAW - result)
            self.table_hits += result is not None
        return 0

    def lead(self):
        """The best move's visits over the next one's, and whether a rival has a better value."""
        cdef Standing now
        memset(&now, 0, sizeof(Standing))
        with nogil:
            self.lock()
            if self.has_move:
                now = standing(&self.tree, &self.task)
            self.unlock()
        return now.lead, now.doubtful

    cdef int copy_moves(self, MoveCopy* moves) noexcept nogil:
        cdef const Node* child
        cdef uint8_t order[MAX_MOVES]
        cdef int rank, count = rank_moves(&self.tree, &self.task, order)
        for rank in range(count):
            child = &children_of(&self.tree, &self.tree.root)[order[rank]]
            moves[rank].node = child[0]
            moves[rank].length = principal_variation(&self.tree, child, moves[rank].pv)
        return count

    def lines(self):
        """Every searched move, best first; none until the root has been evaluated."""
        cdef MoveCopy* moves = <MoveCopy*>zeroed(MAX_MOVES, sizeof(MoveCopy))
        cdef Node root
        cdef int index, count = 0
        with nogil:
            self.lock()
            if self.has_move:
                count, root = self.copy_moves(moves), self.tree.root
            self.unlock()
        try:
            return [self.describe(&moves[index], &root) for index in range(count)]
        finally:
            PyMem_Free(moves)

    cdef object describe(self, const MoveCopy* move, const Node* root):
        cdef const Node* node = &move.node
        cdef bint known = node.visits or node.drawn
        cdef int index
        cdef double q = node.value if known else -root.value
        cdef double draw = node.draw if known else root.draw
        if node.mate:
            q, draw = 1.0 if node.mate > 0 else -1.0, 0.0
        pv = tuple([move_text(move.pv[index], self.chess960) for index in range(move.length)])
        moves_left = node.moves_left if known and self.task.has_moves_left else None
        return RootMove(pv, node.visits, node.prior, q, draw, moves_left, node.mate,
                        bool(node.drawn))

    def copy_tree(self):
        cdef TreeCopy copy = TreeCopy()
        cdef bint has_room
        with nogil:
            self.lock()
            has_room = copy.take(&self.tree)
            self.unlock()
        if not has_room:
            raise MemoryError
        return copy

    @property
    def in_flight(self):
        return self.tree.root.in_flight

    @property
    def fullness(self):
        """The share of memory written since the last `clear`."""
        return <double>self.tree.ring.filled / self.tree.ring.capacity


cdef int shared_length(Game old, Game new):
    """How many positions the games have in common, from their start."""
    cdef int length = 0
    if old is None or old.line[0].rule50 != new.line[0].rule50:
        return 0
    while length < min(old.length, new.length) and old.line[length].key == new.line[length].key:
        length += 1
    return length
