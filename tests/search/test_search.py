"""The tree, driven by hand through `gather` and `back_up`."""

import random
import statistics
import sys

import chess
import numpy as np
import pytest

from batchmate.board.game import Game
from batchmate.engine.clock import Budget
from batchmate.engine.limits import Control
from batchmate.engine.search_run import SearchRun
from batchmate.engine.workers import Workers
from batchmate.nn.encoding.pseudo_random import PseudoRandomBatch, PseudoRandomSession
from batchmate.nn.encoding.slots import add_game, clear, read_slot
from batchmate.nn.session import SessionThread
from batchmate.search.parameters import choose_parameters
from batchmate.search.search import Search

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
PAWNS = "8/k7/3p4/p2P1p2/P2P1P2/8/8/K7 w - - 0 1"
LADDER = "8/7k/8/8/8/4K3/1R6/R7 w - - 0 1"  # 1. Rg2 and 2. Rh1 mate


def new_search(megabytes=16, **parameters):
    return Search(megabytes, choose_parameters("lc0", {}, parameters))


def serve(search, size=32, value_range=0.2):
    """Run until there is nothing to gather, and return how many leaves were evaluated."""
    batch, evaluated = PseudoRandomBatch(size, value_range), 0
    while search.gather(batch):
        evaluated += batch.size
        search.back_up(batch)
        clear(batch)
    return evaluated


def searched(game, playouts, search=None, value_range=0.2, **arguments):
    search = search or new_search()
    search.start(game, playouts=playouts, **arguments)
    serve(search, value_range=value_range)
    return search


def check_lines(search, game):
    """Each line is legal, stops where the game would, and bears out any mate that it claims."""
    for line in search.lines():
        board = game.to_board()
        for number, move in enumerate(line.pv):
            assert not number or not (board.is_repetition(3) or board.halfmove_clock >= 100)
            board.push_uci(move)
        if line.mate and len(line.pv) == abs(line.mate):
            assert board.is_checkmate()
        assert -1 <= line.q <= 1
    assert search.copy_graph().in_flight == 0


@pytest.mark.parametrize("playouts", [1, 2, 33, 5000])
def test_a_node_limit_is_met_exactly(playouts):
    search = searched(Game(KIWIPETE), playouts)
    assert search.finished
    assert search.playouts == playouts == 1 + sum(line.visits for line in search.lines())
    check_lines(search, Game(KIWIPETE))


def test_priors_are_the_softmax_of_the_logits():
    game, batch = Game(KIWIPETE), PseudoRandomBatch(1, 0.2)
    moves = add_game(batch, game)
    q, _, _, logits = read_slot(batch, 0, len(moves))
    weights = {move: 2.718282 ** (logit / 2) for move, logit in zip(moves, logits, strict=True)}
    lines = searched(game, 1, new_search(PolicyTemperature=2)).lines()
    expected = {move: weight / sum(weights.values()) for move, weight in weights.items()}
    assert {line.move: line.prior for line in lines} == pytest.approx(expected, rel=0.02)
    assert lines[0].move == max(expected, key=expected.get)
    assert lines[0].q == pytest.approx(q, abs=1e-4)


def test_a_search_repeats_after_clear():
    search = searched(Game(), 20_000)
    first = search.lines()
    search.clear()
    assert searched(Game(), 20_000, search).lines() == first


@pytest.mark.parametrize(("family", "size"), [("native", 32), ("lc0", 256)])
def test_every_vector_level_gives_the_same_search(family, size):
    def lines(level):
        search = Search(4, choose_parameters(family, {}, {}), vector_level=level)
        search.start(Game(KIWIPETE), playouts=5000, lines=2, draw_value=0.1)
        serve(search, size, value_range=0.9)
        return search.lines()

    assert lines(0) == lines(1) == lines(2)


@pytest.mark.parametrize("size", [20, 100, 700])
def test_a_batch_is_split_as_if_puct_chose_its_visits_one_by_one(size):
    def root_moves():
        graph = search.copy_graph()
        return graph.moves(graph.root)

    search = new_search(32, CPuct=2, CPuctFactor=0, CollisionShare=0)
    searched(Game(KIWIPETE), 40_000, search, value_range=0.05)
    priors, visits, values = np.array([move[:3] for move in root_moves()]).T
    bonuses = 2 * visits.sum() ** 0.5 * priors
    for _ in range(size):
        visits[np.argmax(values + bonuses / (1 + visits))] += 1

    search.start(Game(KIWIPETE), playouts=40_000 + size)
    batch = PseudoRandomBatch(size, 0.05)
    search.gather(batch)
    search.back_up(batch)
    # A visit that collides is not counted.
    assert [move.visits for move in root_moves()] == pytest.approx(visits, abs=2)


def test_node_share_keeps_a_large_batch_from_swamping_a_move():
    def most_over_a_tenth_more(share):
        search = searched(Game(KIWIPETE), 2000, new_search(BatchShare=1, NodeShare=share))
        before = {line.move: line.visits for line in search.lines()}
        search.start(Game(KIWIPETE))
        batch = PseudoRandomBatch(1024, 0.2)
        search.gather(batch)
        search.back_up(batch)
        return max(line.visits - 1.1 * before[line.move] for line in search.lines())

    assert 0 < most_over_a_tenth_more(0.1) <= 1 < most_over_a_tenth_more(0)


def test_node_share_leaves_one_small_batch_at_a_time_alone():
    limited = searched(Game(KIWIPETE), 5000, new_search(NodeShare=0.1))
    assert limited.lines() == searched(Game(KIWIPETE), 5000).lines()


def test_a_batch_finds_a_leaf_where_other_batches_have_taken_all_of_node_share():
    search = searched(Game(KIWIPETE), 2000, new_search(NodeShare=0.001))
    search.start(Game(KIWIPETE))
    batches = [PseudoRandomBatch(64, 0.2) for _ in range(8)]
    assert all(search.gather(batch) and batch.size for batch in batches)


def test_a_move_keeps_its_branch():
    search = searched(Game(), 20_000)
    best = search.lines()[0]
    search.start(Game(None, [best.move]))
    assert search.reused_playouts == best.visits


def test_a_tree_outlasts_a_search_of_another_game():
    search = searched(Game(), 5000)
    assert searched(Game(KIWIPETE), 100, search).reused_playouts == 0
    search.start(Game())
    assert search.reused_playouts == 5000


def test_only_the_allowed_moves_are_searched_in_a_kept_tree():
    search = searched(Game(), 5000)
    worst = search.lines()[-1].move
    searched(Game(), 3000, search, moves=[worst])
    assert [(line.move, line.visits) for line in search.lines()] == [(worst, 2999)]


@pytest.mark.parametrize(
    ("fen", "plies"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", 1),  # a mate beats the 50-move rule
        (LADDER, 3),
        ("k7/8/1K6/p7/8/8/7B/6R1 b - - 0 1", -2),
    ],
)
def test_mates_are_proven_with_their_distance(fen, plies):
    search = searched(Game(fen), 200_000)
    assert search.lines()[0].mate == plies
    check_lines(search, Game(fen))


@pytest.mark.slow
def test_no_false_mates_in_composed_problems(shared):
    found = 0
    for epd in (shared / "suites" / "mates" / "mate-in-1-to-5.epd").read_text().splitlines()[::5]:
        board, operations = chess.Board.from_epd(epd)
        search = searched(Game(board.fen()), 10_000)
        check_lines(search, Game(board.fen()))
        if plies := search.lines()[0].mate:
            # Only the distances of mates in one and two are known to be the shortest.
            assert plies >= min(2 * operations["dm"] - 1, 3), epd
            found += 1
    assert found >= 25


def test_the_fifty_move_rule_spoils_a_slower_mate():
    search = searched(Game(LADDER.replace("0 1", "98 80")), 5000)
    assert not any(line.mate for line in search.lines())
    assert search.lines()[0].draw > 0.98


def test_a_game_that_goes_on_past_the_fifty_move_rule_is_still_played_to_win():
    assert searched(Game(LADDER.replace("0 1", "104 80")), 200_000).lines()[0].mate == 3


def test_no_mate_is_announced_past_the_seventy_five_move_rule():
    assert not searched(Game(LADDER.replace("0 1", "148 120")), 3000).lines()[0].mate
    assert searched(Game(LADDER.replace("0 1", "147 120")), 3000).lines()[0].mate == 3


def test_a_repetition_is_judged_by_the_path():
    shuffle = ["g1f3", "g8f6", "f3g1", "f6g8"]
    once = searched(Game(None, shuffle[:3]), 300, moves=["f6g8"]).lines()[0]
    twice = searched(Game(None, shuffle + shuffle[:3]), 300, moves=["f6g8"]).lines()[0]
    assert len(once.pv) > 1
    assert (twice.pv, twice.q, twice.draw) == (("f6g8",), 0, 1)


def test_a_stored_draw_is_judged_again_when_the_root_moves_on():
    # Each king has two squares and nothing else can move, so there is one line of play.
    game = Game("k1b5/1p1p4/1P1P4/8/8/1p1p4/1P1P4/K1B5 w - - 0 1")
    search = searched(game, 500)
    line = search.lines()[0].pv
    assert len(line) == 5
    for move in line[:2]:
        game.push(move)
    assert len(searched(game, 1000, search).lines()[0].pv) == 5


def test_a_full_tree_searches_on_and_keeps_its_mating_lines():
    game, search = (
        Game("r1bqkb1r/pppp1ppp/8/4N3/8/5n2/PPPP1PPP/RNBQKB1R w KQkq - 0 1"),
        new_search(1),
    )
    searched(game, 300_000, search)
    assert (search.playouts, search.fullness) == (300_000, 1)
    check_lines(search, game)

    game = Game("r5k1/5ppp/8/8/8/1p6/4RPPP/4R1K1 w - - 0 1")  # 1. Re8+ Rxe8 2. Rxe8 mate
    best = searched(game, 300_000, search, lines=5).lines()[0]
    assert search.playouts == 300_000
    assert (best.mate, best.pv) == (3, ("e2e8", "a8e8", "e1e8"))


@pytest.mark.parametrize(("megabytes", "batches", "size"), [(1, 2, 512), (1, 3, 512), (4, 3, 2048)])
@pytest.mark.slow
def test_the_root_outlives_a_search_for_a_quicker_mate_in_overlapping_batches(
    megabytes, batches, size
):
    fen = "rn3rk1/pbppq1pp/1p2pb2/4N2Q/3PN3/3B4/PPP2PPP/R3K2R w KQ - 6 11"
    hunt = "h5h7 g8h7 e4f6 h7h6 e5g4 h6g5 h2h4 g5f4 g2g3 f4f3 d3e2 f3g2 h1h2 g2g1"
    search = Search(megabytes, choose_parameters("native", {}, {}))
    for plies in range(len(hunt.split()), 3, -1):
        searched(game := Game(fen, hunt.split()[:plies]), 20_000, search)
    mate = search.lines()[0].mate
    search.start(game, playouts=200_000, mate=mate - 2)
    free, running = [PseudoRandomBatch(size, 0.2) for _ in range(batches)], []
    while running or not search.finished:
        while free and search.gather(free[-1]):
            running.append(free.pop())
        search.back_up(batch := running.pop(0))
        clear(batch)
        free.append(batch)
    assert search.playouts == 200_000 and search.lines()[0].mate == mate > 3
    check_lines(search, game)


def test_big_batches_are_filled():
    search = searched(Game(KIWIPETE), 20_000)
    search.start(Game(KIWIPETE))
    batch, sizes = PseudoRandomBatch(256, 0.2), []
    for _ in range(50):
        search.gather(batch)
        sizes.append(batch.size)
        search.back_up(batch)
        clear(batch)
    assert sum(sizes) > 0.95 * 50 * 256


def test_several_trees_share_a_batch():
    alone = [searched(game, 300).lines() for game in (Game(), Game(KIWIPETE))]
    searches, batch = [new_search(), new_search()], PseudoRandomBatch(128, 0.2)
    searches[0].start(Game(), playouts=300)
    searches[1].start(Game(KIWIPETE), playouts=300)
    while busy := [search for search in searches if search.gather(batch)]:
        for search in busy:
            search.back_up(batch)
        clear(batch)
    assert [search.lines()[0].move for search in searches] == [lines[0].move for lines in alone]


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize(("fen", "megabytes"), [(KIWIPETE, 1), (KIWIPETE, 16), (PAWNS, 1)])
def test_far_more_workers_than_cores_serve_one_graph(fen, megabytes, share):
    sessions = [
        SessionThread(lambda: PseudoRandomSession(PseudoRandomBatch(16, 0.2))) for _ in range(32)
    ]
    search, game, workers = new_search(megabytes, NodeShare=share), Game(fen), Workers(sessions)
    try:
        # The searches that are cut short abandon the batches that they have in flight.
        for playouts, seconds in [(None, 0.02), (60_000, 600), (None, 0.02), (30_000, 600)]:
            search.start(game, playouts=playouts)
            run = SearchRun(search, Control(), Budget(deadline=seconds), prune=False)
            run.serve(workers, search.lines)
            assert run.error is None
            assert search.playouts == 1 + sum(line.visits for line in search.lines())
            assert playouts is None or search.playouts == max(playouts, search.reused_playouts)
            check_lines(search, game)
            game.push(search.lines()[0].move)
    finally:
        workers.close()


@pytest.mark.slow
def test_batches_may_come_back_late_in_any_order_or_never():
    rng, search, game = random.Random(3), new_search(1), Game()
    batches = [PseudoRandomBatch(size, 0.5) for size in (1, 7, 64, 1024)]
    in_flight = []
    for _ in range(150):
        if game.ending():
            game = Game()
        search.start(game, lines=rng.choice([1, 3]))
        for _ in range(rng.choice([3, 300])):
            # Small batches keep the ring turning while a large one is held back.
            batch = rng.choices(batches, [20, 20, 20, 1])[0]
            if batch in in_flight:
                in_flight.remove(batch)
                search.back_up(batch)
                clear(batch)
            elif search.gather(batch):
                in_flight.append(batch)
        search.halt()
        check_lines(search, game)
        lines = search.lines()
        game.push(lines[0].move if lines else game.legal_moves()[0])


def test_the_mate_asked_for_ends_a_search_for_several_lines():
    search = searched(Game("6k1/5ppp/8/8/8/8/8/R3K3 w"), 1000, lines=3, mate=1)
    assert (search.playouts, search.lines()[0].mate) == (1, 1)


def test_noise_takes_its_share_of_the_priors_for_one_search_only():
    search = searched(Game(), 1)
    plain = {line.move: line.prior for line in search.lines()}
    searched(Game(), 1, search, noise=[0.05] * 20, noise_share=0.4)
    mixed = {move: 0.6 * prior + 0.4 * 0.05 for move, prior in plain.items()}
    assert {line.move: line.prior for line in search.lines()} == pytest.approx(mixed)
    assert {line.move: line.prior for line in searched(Game(), 1, search).lines()} == plain
    with pytest.raises(ValueError, match="each legal move"):
        search.start(Game(), noise=[1.0])


def test_a_value_is_the_mean_of_the_visits_unless_it_is_sharpened():
    def gap(sharpness):
        """A move's value, less the mean over the visits of the replies to it."""
        search = searched(Game(KIWIPETE), 20_000, new_search(Sharpness=sharpness), value_range=0.9)
        best = search.lines()[0]
        search.start(Game(KIWIPETE, [best.move]))
        return best.q + sum(line.q * line.visits for line in search.lines()) / best.visits

    assert gap(0) == pytest.approx(0, abs=1e-3)
    assert gap(8) < -2e-3


def root_lines(game, playouts, search=None):
    return searched(game, playouts, search, value_range=0.9).lines()


@pytest.mark.parametrize(("own_weight", "prior_weight"), [(1, 0), (6, 0), (1, 40), (2.5, 3)])
def test_a_value_weighs_in_the_evaluation_and_the_priors(own_weight, prior_weight):
    search = new_search(OwnWeight=own_weight, PriorWeight=prior_weight)
    best = root_lines(Game(KIWIPETE), 200, search)[0]
    after = Game(KIWIPETE, [best.move])
    search.start(after)
    tried = [line for line in search.lines() if line.visits]
    weights = [line.visits + prior_weight * line.prior for line in tried]
    replies = statistics.fmean([line.q for line in tried], weights)
    own = root_lines(after, 1)[0].q
    expected = statistics.fmean([own, replies], [own_weight, best.visits - 1])
    assert -best.q == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("parameters", [{"Surprise": 10}, {"FpuOwnShare": 1}])
def test_more_moves_are_tried_where_the_evaluation_was_too_good_and_fewer_where_too_bad(parameters):
    def moves_tried(game, **chosen):
        return sum(line.visits > 0 for line in root_lines(game, 300, new_search(**chosen)))

    games = [Game(KIWIPETE, [move.uci()]) for move in chess.Board(KIWIPETE).legal_moves]
    games.sort(key=lambda game: root_lines(game, 1)[0].q)
    more = [moves_tried(game, **parameters) - moves_tried(game) for game in games]
    assert sum(more[:8]) < 0 < sum(more[-8:])


@pytest.mark.parametrize(
    ("fen", "move", "value"),
    [
        ("8/8/3k4/8/1r6/3N4/8/3BK3 w - - 5 9", "d3b4", 1),
        ("8/8/3k4/8/1r6/3N4/8/3NK3 w - - 5 9", "d3b4", 0),
        ("8/8/3k4/8/7q/8/1r6/KR6 w - - 5 9", "a1b2", -1),
    ],
)
def test_a_tablebase_result_ends_its_branch_while_the_tables_are_in_use(tables, fen, move, value):
    search = searched(Game(fen), 2000, moves=[move], tables=tables)
    assert search.lines()[0].q == pytest.approx(value, abs=0.01)
    assert (search.deepest, search.table_hits) == (1, 1)
    without = searched(Game(fen), 2000, search, moves=[move])
    assert (without.reused_playouts, without.deepest > 4) == (0, True)
    assert abs(without.lines()[0].q) < 0.5


def test_a_position_that_no_table_holds_is_searched(tables):
    search = searched(Game("8/8/3k4/8/1r6/2R5/8/1R2K3 w"), 50, moves=["b1b4"], tables=tables)
    assert (search.table_hits, search.deepest > 1) == (0, True)


def test_released_batches_are_let_go_and_the_tree_stays():
    search, batch = new_search(), PseudoRandomBatch(8)
    references = sys.getrefcount(batch)
    search.start(Game(), playouts=200)
    assert search.gather(batch)
    search.back_up(batch)
    serve(search)
    best = search.lines()[0]
    search.release_batches()
    assert sys.getrefcount(batch) == references
    search.start(Game(moves=[best.move]))
    assert search.reused_playouts > 1
