cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy, memset

from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.search.atomics cimport acquire, release
from batchmate.search.backup cimport back_up_steps, cancel_steps
from batchmate.search.graph cimport (
    MAX_IN_FLIGHT,
    Identity,
    Node,
    edges_of,
    lock_node,
    node_at,
    set_up_graph,
    unlock_node,
)
from batchmate.search.graph_copy cimport GraphCopy
from batchmate.search.history cimport HISTORY, context_of
from batchmate.search.kernels.edges cimport kernels_for
from batchmate.search.leaves cimport examine_leaves, read_leaves
from batchmate.search.lines cimport Lines, copy_lines, describe_lines
from batchmate.search.progress cimport take_mate_search, take_stock
from batchmate.search.ranking cimport Standing, standing
from batchmate.search.reuse cimport find_searched
from batchmate.search.ring cimport begin_lease, end_lease, is_stale
from batchmate.search.root cimport copy_as_root, leave_root, open_root, renew_root
from batchmate.search.selection cimport select_leaves
from batchmate.search.task cimport parameters_at
from batchmate.search.workspace cimport PLAYOUTS_PER_LEAF

import numpy as np

from batchmate.common.errors import ModelError

NOT_FINITE = "the network gave a value that is not finite, or out of range"

cdef enum:
    MAX_ROUNDS = 64
    UNITS_PER_LEAF = 16  # of the ring, with plenty to spare
    # With no more leaves in flight than this, `node_share` costs as much speed as it gains.
    MOST_UNLIMITED_LEAVES = 32
    REFUSAL_COST = 24  # in collisions; more rounds would fill the batch from worse lines


@cython.final
cdef class Search:
    """A graph and its table in `megabytes`. It owns no thread.

    Any number of threads may gather and back up at once, while one starts and halts the searches.
    """

    def __cinit__(self, int megabytes, dict parameters, *, bint resident=False, int vector_level=9):
        """`resident` has the system map all the memory now, and not page by page in a search.

        `vector_level` holds the kernels below the CPU's best, as in common/vector.h.
        """
        # NumPy asks for huge pages, which spare a big graph most of its TLB misses.
        cdef unsigned char[::1] memory = np.zeros(<size_t>megabytes << 20, np.uint8)
        if resident:
            memory.base.fill(0)
        self.memory, self.workspaces, self.halted = memory, {}, True
        self.parameters = <Parameters>parameters
        self.task.kernels = kernels_for(vector_level)
        self.graph.lease.ring = &self.ring
        set_up_graph(&self.ring, &self.graph.table, <char*>&memory[0], memory.shape[0])

    def start(self, Game game, moves=None, *, playouts=None, int lines=1, int mate=0, noise=None,
              float noise_share=0.25, Tablebase tables=None, float draw_value=0):
        """Aim at `game`'s position, keeping what earlier searches found.

        Only `moves` are searched, and the best `lines` of them each get a fair look. The search is
        finished at `playouts`, reused ones included, or once `lines` moves are proven to win, or
        one in `mate` plies. `noise` has a weight for each legal move, in no particular order; they
        sum to 1, and are mixed into the root's priors. `draw_value`, from -1 to 1, is what a draw
        is worth to the side to move. It steers the search, and leaves its values objective.
        """
        cdef Move allowed[MAX_MOVES]
        cdef int index, legal = legal_moves(game.current(), allowed), count = legal
        cdef Root* root = &self.root
        cdef Link link = 0
        if noise is not None and len(noise) != legal:
            raise ValueError("the noise needs one weight for each legal move")
        if moves is not None:
            count, moves = 0, {game.parse(text) for text in moves}
            for move in moves:
                allowed[count] = move
                count += 1
        if not count:
            raise ValueError("there is no move to search")
        lines = min(max(lines, 1), count)
        question = moves if count < legal else None, lines
        cdef int64_t limit = INT64_MAX if playouts is None else min(max(playouts, 1), INT64_MAX)
        self.halt()
        # Values that rest on the tables' answers do not hold without them, nor the reverse.
        if game.chess960 != self.chess960 or tables is not self.tables:
            self.clear()
        cdef int shared = shared_length(self.game, game)
        cdef bint goes_on = (root.link and shared == self.game.length == game.length
                             and question == self.question)
        # A key depends on what the network sees. The graph is empty until some batch is known.
        cdef Batch batch = next(reversed(self.workspaces), None)
        for index, weight in enumerate(() if noise is None else noise):
            root.noise[index] = weight
        root.noise_share = 0 if noise is None else noise_share
        self.game = game = game.copy()
        self.question, self.tables = question, tables
        with nogil:
            acquire(&self.lock)
            begin_lease(&self.graph.lease)
            if root.link and not goes_on:
                leave_root(&self.graph, &self.task, root)
            if batch is not None and not goes_on:
                link = find_searched(&self.graph, batch, game.line, game.length, shared)
            root.index, root.allowed_count = min(game.length - 1, HISTORY), count
            memcpy(root.line, game.current() - root.index, (root.index + 1) * sizeof(Position))
            memcpy(root.allowed, allowed, count * sizeof(Move))
            self.task.lines, self.task.draw_value, self.task.horizon = lines, draw_value, 0
            self.task.parameters = parameters_at(self.parameters, game.current())
            self.task.context = context_of(root.line, root.index)
            memset(&self.progress, 0, sizeof(Progress))
            memset(self.findings, 0, sizeof(self.findings))
            self.progress.limit, self.progress.mate_wanted = limit, mate
            self.table_hits = self.deepest = self.root_nanoseconds = 0
            self.chess960, self.halted, self.number = game.chess960, False, self.number + 1
            if link or goes_on:
                self.begin(link, batch)
            end_lease(&self.graph.lease)
            release(&self.lock)

    cdef void begin(self, Link link, Batch batch) noexcept nogil:
        """Takes the node at `link` for the root, or with 0 keeps the root that it has."""
        cdef Graph* graph = &self.graph
        cdef Node* node
        if link:
            self.root.identity = Identity(node_at(graph, link).key, node_at(graph, link).check)
            self.root.link = copy_as_root(graph, link, True)
            if not self.root.link:
                return
        open_root(graph, &self.task, &self.root, batch, link != 0)
        node = node_at(graph, self.root.link)
        self.task.kept_visits = 1 + standing(&self.task, edges_of(graph, node), node.count).visits
        self.progress.reused = 0 if self.progress.playouts else self.task.kept_visits
        self.progress.playouts = self.task.kept_visits
        take_stock(graph, &self.task, &self.root, &self.progress)

    def halt(self):
        """Stop at once. Batches still in flight are abandoned, and their back-up does nothing."""
        cdef Workspace workspace
        with nogil:
            acquire(&self.lock)
            self.halted = True
            release(&self.lock)
        for workspace in list(self.workspaces.values()):
            with nogil:
                self.abandon(&workspace.gathering)

    def clear(self):
        """Forget all that was found."""
        self.halt()
        with nogil:
            acquire(&self.lock)
            self.ring.cleared_at, self.root.link = self.ring.head, 0
            release(&self.lock)

    def release_batches(self):
        """Halt, and let go of the batches that have gathered here. None may be backed up after it.

        The newest stays, as `start` needs one for its keys.
        """
        self.halt()
        self.workspaces = dict([self.workspaces.popitem()]) if self.workspaces else {}

    def gather(self, Batch batch):
        """Add leaves to `batch`, which may hold other searches' leaves too.

        If this returns True, run the batch unless it is empty, then call `back_up`. False means
        that there is nothing to do before another batch comes back, or ever, if `finished`.
        """
        cdef Workspace workspace = self.workspace_for(batch)
        cdef bint gathered
        with nogil:
            gathered = self.gather_into(workspace)
        return gathered

    def back_up(self, Batch batch):
        """Take the results of this search's leaves. Raises ModelError if one is not finite."""
        cdef Workspace workspace = self.workspaces[batch]
        cdef bint finite
        with nogil:
            finite = self.back_up_from(workspace)
        if not finite:
            raise ModelError(NOT_FINITE)

    cdef Workspace workspace_for(self, Batch batch):
        cdef Workspace workspace = self.workspaces.get(batch)
        if workspace is None:
            workspace = self.workspaces[batch] = Workspace(batch)
            workspace.gathering.graph.lease.ring = &self.ring
            workspace.gathering.graph.table = self.graph.table
            workspace.gathering.findings = self.findings
        if workspace.gathering.pending:
            raise RuntimeError("this batch has not been backed up")
        workspace.tables, workspace.search_number = self.tables, self.number
        return workspace

    cdef bint gather_into(self, Workspace workspace) noexcept nogil:
        cdef Gathering* gathering = &workspace.gathering
        cdef int leaves, first, visits, _round
        if not self.enlist(gathering, workspace.search_number):
            return False
        workspace.batch.chess960 = gathering.chess960
        leaves = min(gathering.leaves_left, workspace.batch.capacity - workspace.batch.size)
        for _round in range(MAX_ROUNDS):
            first = gathering.size
            acquire(&gathering.lock)
            visits = self.reserve_round(gathering, leaves) if gathering.pending else 0
            if visits:
                select_leaves(gathering, visits)
            release(&gathering.lock)
            if not visits:
                break
            examine_leaves(gathering, first, workspace.batch, workspace.tables)
            count_playouts(gathering, first, visits)
            if gathering.evaluated == leaves:
                return True
        if gathering.playouts:
            return True
        self.abandon(gathering)
        # With nothing else in flight, a worker that went to sleep here would never be woken.
        acquire(&self.lock)
        cdef bint is_alone = not (self.pending or self.halted or self.progress.finished)
        release(&self.lock)
        return is_alone and workspace.batch.size < workspace.batch.capacity

    cdef bint enlist(self, Gathering* gathering, uint64_t number) noexcept nogil:
        acquire(&gathering.lock)
        acquire(&self.lock)
        cdef bint enlisted = not (self.halted or self.progress.finished) and number == self.number
        gathering.size = gathering.evaluated = gathering.deepest = gathering.drafts_used = 0
        gathering.playouts = gathering.collisions = gathering.refused = gathering.reserved = 0
        gathering.table_hits = gathering.root_changed = gathering.root_nanoseconds = 0
        if enlisted:
            begin_lease(&gathering.graph.lease)
            gathering.pending, gathering.task, gathering.chess960 = True, self.task, self.chess960
            gathering.root = self.progress.mate_root if self.task.horizon else self.root.link
            gathering.leaves_left = <int>min(
                max(self.task.parameters.batch_share * self.progress.playouts, 1),
                gathering.graph.lease.reach // UNITS_PER_LEAF)
            # These visits do not pass through the root, so the ring could turn without it.
            if self.task.horizon and not renew_root(&gathering.graph, &self.root):
                gathering.leaves_left = 0
            self.pending += 1
            if gathering.search_number != self.number:
                gathering.search_number, gathering.root_index = self.number, self.root.index
                memcpy(gathering.line, self.root.line, (self.root.index + 1) * sizeof(Position))
        release(&self.lock)
        release(&gathering.lock)
        return enlisted

    cdef int reserve_round(self, Gathering* gathering, int leaves) noexcept nogil:
        """Enough visits to find the leaves still wanted if collisions go on as they have, or 0."""
        cdef Progress* progress = &self.progress
        cdef int64_t visits = leaves - gathering.evaluated, collisions_left
        gathering.leaves_left = <int>visits
        acquire(&self.lock)
        progress.reserved += gathering.playouts - gathering.reserved
        gathering.is_limited = gathering.task.parameters.node_share > 0 and (
            leaves + progress.reserved - gathering.playouts > MOST_UNLIMITED_LEAVES)
        collisions_left = (
            <int64_t>(gathering.task.parameters.collision_share * progress.playouts)
            - gathering.collisions - REFUSAL_COST * gathering.refused)
        visits += min(visits * gathering.collisions // max(gathering.playouts, 1), collisions_left)
        visits = min(visits, MAX_IN_FLIGHT, (progress.limit if gathering.root else 1)
                     - progress.playouts - progress.reserved)
        if (collisions_left < 0 or visits < 0 or gathering.size == gathering.capacity
                or gathering.playouts >= PLAYOUTS_PER_LEAF * leaves):
            visits = 0
        progress.reserved += visits
        gathering.reserved = gathering.playouts + visits
        release(&self.lock)
        return <int>visits

    cdef bint back_up_from(self, Workspace workspace) noexcept nogil:
        cdef Gathering* gathering = &workspace.gathering
        if not read_leaves(gathering, workspace.batch):
            self.abandon(gathering)
            return False
        acquire(&gathering.lock)
        if gathering.pending:
            back_up_steps(gathering)
            acquire(&self.lock)
            self.count_in(gathering, workspace.batch)
            self.retire(gathering)
            release(&self.lock)
        release(&gathering.lock)
        return True

    cdef void count_in(self, Gathering* gathering, Batch batch) noexcept nogil:
        self.progress.playouts += gathering.playouts
        self.table_hits += gathering.table_hits
        self.root_nanoseconds += gathering.root_nanoseconds
        self.deepest = max(self.deepest, gathering.deepest)
        if gathering.evaluated:
            self.task.has_moves_left = gathering.task.has_moves_left
        if not gathering.root:
            begin_lease(&self.graph.lease)
            if gathering.steps[0].link:
                self.begin(gathering.steps[0].link, batch)
            end_lease(&self.graph.lease)
            self.progress.playouts = self.root.link != 0
            return
        if gathering.task.horizon:
            take_mate_search(gathering, &self.root, &self.progress)
        if gathering.root_changed or self.task.lines > 1 or self.task.horizon:
            take_stock(&gathering.graph, &self.task, &self.root, &self.progress)
        self.progress.finished |= self.progress.playouts >= self.progress.limit

    cdef void abandon(self, Gathering* gathering) noexcept nogil:
        acquire(&gathering.lock)
        if gathering.pending:
            cancel_steps(gathering)
            acquire(&self.lock)
            self.retire(gathering)
            release(&self.lock)
        release(&gathering.lock)

    cdef void retire(self, Gathering* gathering) noexcept nogil:
        # The root's link must be seen to have moved before the ring turns any further.
        if gathering.root:
            follow_root(&gathering.graph, &self.root.link)
            follow_root(&gathering.graph, &self.progress.mate_root)
        end_lease(&gathering.graph.lease)
        self.progress.reserved -= gathering.reserved
        self.pending, gathering.pending = self.pending - 1, False

    def lead(self):
        """The best move's visits over the next one's, and whether a rival has a better value."""
        cdef Standing now
        cdef Node* node
        memset(&now, 0, sizeof(Standing))
        with nogil:
            acquire(&self.lock)
            if self.root.link:
                begin_lease(&self.graph.lease)
                node = lock_node(&self.graph, &self.root.link)
                now = standing(&self.task, edges_of(&self.graph, node), node.count)
                unlock_node(node)
                end_lease(&self.graph.lease)
            release(&self.lock)
        return now.lead, now.doubtful

    def lines(self):
        """Every searched move, best first; none until the root has been evaluated."""
        cdef Lines* lines = <Lines*>PyMem_Malloc(sizeof(Lines))
        if not lines:
            raise MemoryError
        lines.count = 0
        with nogil:
            acquire(&self.lock)
            if self.root.link:
                begin_lease(&self.graph.lease)
                copy_lines(&self.graph, &self.task, &self.root, lines)
                end_lease(&self.graph.lease)
            release(&self.lock)
        try:
            return describe_lines(lines, self.task.has_moves_left, self.chess960)
        finally:
            PyMem_Free(lines)

    def copy_graph(self):
        """All that can be reached from the root. It halts the search."""
        cdef GraphCopy copy = GraphCopy()
        cdef Graph graph
        self.halt()
        memset(&graph, 0, sizeof(Graph))
        graph.lease.ring = &self.ring
        begin_lease(&graph.lease)
        try:
            copy.take(&graph, &self.task, self.root.link)
        finally:
            end_lease(&graph.lease)
        return copy

    @property
    def playouts(self):
        return self.progress.playouts

    @property
    def reused_playouts(self):
        return self.progress.reused

    @property
    def has_move(self):
        return self.root.link != 0

    @property
    def finished(self):
        return self.progress.finished

    @property
    def fullness(self):
        """The share of memory written since the last `clear`."""
        return min(<double>(self.ring.head - self.ring.cleared_at) / self.ring.capacity, 1)


cdef inline void follow_root(const Graph* graph, Link* link) noexcept nogil:
    if link[0] and is_stale(&graph.lease, link[0]):
        unlock_node(lock_node(graph, link))


cdef inline void count_playouts(Gathering* gathering, int first, int visits) noexcept nogil:
    cdef int index, playouts = 0
    for index in range(first, gathering.size):
        playouts += gathering.steps[index].playouts
    gathering.playouts += playouts
    gathering.collisions += visits - playouts


cdef int shared_length(Game old, Game new):
    """How many positions the games have in common, from their start."""
    cdef int length = 0
    if old is None or old.line[0].rule50 != new.line[0].rule50:
        return 0
    while length < min(old.length, new.length) and old.line[length].key == new.line[length].key:
        length += 1
    return length
