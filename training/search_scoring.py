"""Scoring data with the search: a slice's positions are searched together, in shared batches."""

import math
from dataclasses import dataclass
from itertools import starmap

from batchmate.board.game import Game
from batchmate.data.scoring.sessions import ScoringMethod
from batchmate.data.scoring.slices import Slice
from batchmate.nn.encoding.slots import clear
from batchmate.nn.network import Network
from batchmate.nn.session import Session
from batchmate.search.batcher import (
    NODES_PER_MEGABYTE,
    BatchedSearch,
    GameCoroutine,
    SearchQueue,
    play_games,
)
from batchmate.search.parameters import choose_parameters

MEGABYTES = 256  # for the trees of one session
# From this many nodes on, a search brings several leaves to most batches, so fewer can fill them.
LONG_SEARCH, LEAVES_OF_LONG_SEARCH = 64, 4


@dataclass(frozen=True)
class SearchMethod(ScoringMethod):
    """A slice's batches depend on it alone, so any session or worker gives the same answers."""

    def fill(self, network: Network, piece: Slice, session: Session) -> None:
        parameters = choose_parameters(network.family, network.metadata, {})
        queue, spare = SearchQueue(session), list[BatchedSearch]()
        tree_nodes = min(self.nodes, (MEGABYTES - 1) * NODES_PER_MEGABYTE)

        def search_row(number: int, game: Game) -> GameCoroutine[None]:
            batched = spare.pop() if spare else queue.new_search(parameters, tree_nodes)
            batched.search.start(game, playouts=self.nodes)
            yield batched
            best = batched.search.lines()[0]
            piece.set_searched(number, game, best.move, best.q, best.mate)
            batched.search.clear()
            spare.append(batched)

        leaves = LEAVES_OF_LONG_SEARCH if self.nodes >= LONG_SEARCH else 1
        room = MEGABYTES // (1 + tree_nodes // NODES_PER_MEGABYTE)
        parallel = min(math.ceil(session.batch.capacity / leaves), room)
        clear(session.batch)
        searches = starmap(search_row, enumerate(piece.games()))
        play_games([queue], searches, parallel, lambda _: None, piece.cancelled)
