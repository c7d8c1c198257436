"""From a game and its limits to a move: the book, the tablebases, then the search."""

import math
import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from batchmate.board.game import Game
from batchmate.common.errors import BatchmateError, DataError, PositionError
from batchmate.engine import clock
from batchmate.engine.choice.book import book_move
from batchmate.engine.choice.hard_ending import settle_hard_ending
from batchmate.engine.choice.sampling import dirichlet_noise, emergency_line
from batchmate.engine.choice.style import Style, style_for
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import Options
from batchmate.engine.report import (
    Report,
    Variation,
    depth_for_playouts,
    game_over_report,
    playouts_for_depth,
    variation,
)
from batchmate.engine.resources import Resources
from batchmate.engine.search_run import STOP_GRACE, SearchRun, moment, playout_rate, wait_for
from batchmate.engine.tablebases import Tablebases, Verdict, best_moves
from batchmate.nn.network import Network
from batchmate.nn.wdl_model import material_of
from batchmate.search.results import RootMove
from batchmate.search.search import Search

# `go mate N` gives up at this depth plus N.
MATE_SEARCH_DEPTH = 22
MAX_MATE_SEARCH_DEPTH = 30


@dataclass(frozen=True)
class Root:
    game: Game
    moves: list[str]
    verdicts: dict[str, Verdict]
    from_book: bool = False
    narrowed: bool = False  # the book or the tables have left out moves that the client allows
    lines: int = 1  # that get a fair look
    runners_up: int = 0
    soft_wdl: bool = False
    style: Style = field(default_factory=Style)


class Player:
    def __init__(self, notify: Callable[[str], None], function: Network | None = None) -> None:
        """A `function` takes the place of the built-in network."""
        self.options = Options()
        self.resources: Resources | None = None
        self._notify, self._function = notify, function
        self._random = random.Random()
        self._tablebases: Tablebases | None = None
        self._syzygy_path = self._unreadable_book = ""

    def prepare(self, options: Options, *, on_clock: bool = False) -> None:
        """Load what the options call for. On a RefusedOptionsError, the earlier ones stay."""
        if self.resources is None:
            self.resources = Resources(options, self._notify, self._function, on_clock=on_clock)
        else:
            self.resources.update(options, on_clock=on_clock)
        if options["BookFile"] != self._unreadable_book:
            self._unreadable_book = ""
        earlier, self.options = self.options, options
        if options["Seed"] != earlier["Seed"]:
            self.reseed()
        self._open_tablebases(options["SyzygyPath"])

    @property
    def loaded(self) -> Resources:
        if self.resources is None:
            raise BatchmateError("the engine has been closed")
        return self.resources

    def reseed(self) -> None:
        self._random.seed(self.options["Seed"] or None)

    def forget(self) -> None:
        if self.resources:
            self.resources.search.clear()

    def close(self) -> None:
        if self.resources:
            self.resources.close()
            self.resources = None
        self._open_tablebases("")

    def think(
        self,
        game: Game,
        limits: Limits,
        control: Control,
        on_report: Callable[[Report], None] = lambda report: None,
    ) -> Report:
        """Return when the search ends. Holding the move back for a `stop` is the caller's job."""
        if report := game_over_report(game):
            return report
        if self.options["UCI_AnalyseMode"]:
            limits = replace(limits, analysis=True)
        root, resources = self.choose_root(game, limits, control), self.resources
        if resources is None:
            return Report(variations=(variation(emergency_line(game, root.moves), None),))
        # One move in `searchmoves` is a question about that move, and gets its time.
        budget = self._budget(game, limits, len(root.moves) == 1 and limits.root_moves is None)
        # Where no game can be lost by it, a late answer is better than a made-up one.
        if limits.analysis or resources.is_function:
            budget = replace(budget, last_moment=math.inf)
        resources.announce()
        if resources.recovery:
            wait_for(resources.recovery, control, budget.deadline / 2)
        search = resources.search
        if root.style.afresh:
            search.clear()
        self.start_search(search, root, limits)
        began_at = time.perf_counter()
        if is_open_choice(root, limits) and resources.parameters["mop_up"]:
            playouts = playout_limit(limits, resources)
            if move := settle_hard_ending(search, game, root.moves, playouts, budget, control):
                root = replace(root, moves=[move], narrowed=True)
                self.start_search(search, root, limits)
        run = SearchRun(search, control, budget, self.options["SmartPruning"])

        def report_progress() -> None:
            if search.has_move:
                so_far = replace(root, style=root.style.without_chance())
                on_report(self.report(search, so_far, time.perf_counter() - began_at))

        run.serve(resources.workers, report_progress)
        if resources.is_function:  # Its exception belongs to this call, however late it comes.
            resources.workers.finish_batches()
        elif run.error or resources.workers.are_stalled():
            resources.recover()
        return replace(self.report(search, root, time.perf_counter() - began_at), error=run.error)

    def choose_root(self, game: Game, limits: Limits, control: Control) -> Root:
        wanted = limits.lines or self.options["MultiPV"]
        root = self._narrow_moves(game, limits, control, wanted)
        style = style_for(self.options, game, limits)
        if root.verdicts:
            style = style.without_chance()
        # A move that is drawn by its visits must not have had any just to get a line.
        ranked = 1 if style.is_random else wanted
        return replace(
            root,
            lines=ranked,
            runners_up=wanted - ranked + limits.runners_up,
            soft_wdl=limits.soft_wdl,
            style=style,
        )

    def start_search(self, search: Search, root: Root, limits: Limits) -> None:
        # Below a root that the tables have ranked, or on the way to a mate, they would hide mates.
        tables = None if root.verdicts or limits.mate is not None else self._tablebases
        noise = None
        if share := self.options["RootNoise"]:
            count, alpha = len(root.game.legal_moves()), self.options["RootNoiseAlpha"]
            noise = dirichlet_noise(count, alpha, self._random)
        search.start(
            root.game,
            root.moves,
            playouts=1 if root.from_book else playout_limit(limits, self.loaded, root.style.nodes),
            lines=max(root.lines, root.style.candidates),
            mate=0 if limits.mate is None else 2 * min(max(limits.mate, 1), 1000) - 1,
            noise=noise,
            noise_share=share,
            draw_value=root.style.draw_value,
            tables=tables.native if tables else None,
        )

    def _budget(self, game: Game, limits: Limits, forced: bool = False) -> clock.Budget:
        overhead = self.options["Move Overhead"] / 1000
        parameters, white = self.loaded.parameters, game.white_to_move
        return clock.plan(limits, parameters, white=white, overhead=overhead, forced=forced)

    def _narrow_moves(self, game: Game, limits: Limits, control: Control, wanted: int) -> Root:
        moves = self._allowed_moves(game, limits)
        analysing = limits.analysis or limits.mate is not None or wanted > 1
        if not analysing and (move := self._book_move(game, moves)):
            return Root(game, [move], {}, from_book=True, narrowed=len(moves) > 1)
        # A quick mate need not start with the quickest capture or pawn move.
        if self._tablebases and limits.mate is None:
            budget = self._budget(game, limits)
            # Probing leaves time for the root's own evaluation.
            allowed = min(max(budget.deadline, budget.last_moment / 2), 0.9 * budget.last_moment)
            verdicts = self._tablebases.judge(
                game,
                moves,
                wanted,
                lambda: time.perf_counter() > moment(control, allowed, grace=STOP_GRACE / 2),
            )
            if verdicts:
                best = best_moves(verdicts, wanted)
                return Root(game, best, verdicts, narrowed=len(best) < len(moves))
        return Root(game, moves, {})

    def _allowed_moves(self, game: Game, limits: Limits) -> list[str]:
        if limits.root_moves is None:
            return game.legal_moves()
        moves: dict[str, None] = {}
        faults = []
        for text in limits.root_moves:
            try:
                moves[game.spell(text)] = None
            except PositionError as error:
                faults.append(error)
        if not moves:
            raise PositionError(f"none of the moves to search is legal in {game.fen()}")
        if faults:
            self._notify(f"searchmoves: {faults[0]}")
        return list(moves)

    def _book_move(self, game: Game, moves: list[str]) -> str | None:
        if not self.options["OwnBook"] or self.options["BookFile"] in ("", self._unreadable_book):
            return None
        try:
            return book_move(self.options["BookFile"], game, moves, self._random)
        except DataError as error:
            self._notify(str(error))
            self._unreadable_book = self.options["BookFile"]
            return None

    def _open_tablebases(self, path: str) -> None:
        if path == self._syzygy_path:
            return
        if self._tablebases:
            self._tablebases.close()
        self._tablebases, self._syzygy_path = None, path
        self.forget()  # The tree holds the other tables' answers.
        if path:
            self._tablebases = Tablebases(filter(None, path.split(os.pathsep)), self._notify)

    def report(self, search: Search, root: Root, seconds: float) -> Report:
        resources, verdicts = self.loaded, root.verdicts
        lines = search.lines() or [emergency_line(root.game, root.moves)]
        if verdicts:
            lines.sort(key=lambda line: (mate_rank(line.mate), verdicts[line.move].rank))
        if len(lines) > 1:
            chosen = root.style.choose(lines, resources.score_curve, self._random)
            lines.sort(key=lambda line: line is not chosen)
        shown = variations(lines, root, resources)
        return Report(
            variations=shown,
            lines=tuple(lines),
            depth=depth_for_playouts(search.playouts, resources.parameters["depth_growth"]),
            seldepth=max(search.deepest, *(len(v.pv) for v in shown)),
            nodes=search.playouts,
            nps=round(playout_rate(search, seconds)),
            seconds=seconds,
            hashfull=round(1000 * search.fullness),
            tbhits=len(verdicts) + search.table_hits,
        )


def is_open_choice(root: Root, limits: Limits) -> bool:
    """Whether one move is wanted, at full strength, and neither book nor tables have a say."""
    wants_one_move = not limits.analysis and limits.mate is None and root.lines == 1
    full_strength = root.style.nodes is None and not root.style.is_random
    return wants_one_move and full_strength and len(root.moves) > 1 and not root.verdicts


def mate_rank(plies: int) -> tuple[int, int]:
    """Lower is better: quick wins, then all that is not proven, then slow losses."""
    return (plies < 0) - (plies > 0), plies


def variations(
    lines: Sequence[RootMove], root: Root, resources: Resources
) -> tuple[Variation, ...]:
    """The move to be played, then others in order of score. One with no score is left out."""
    first, *others = lines
    # The search for a quicker mate leaves no true value for the moves that do not mate.
    wanted = root.lines + (0 if first.mate > 0 else root.runners_up)
    others = [line for line in others if line.has_own_value or root.verdicts][: wanted - 1]
    if not root.verdicts:
        others.sort(key=lambda line: (mate_rank(line.mate), -line.q))
    model, material = None if root.soft_wdl else resources.wdl_model, material_of(root.game.fen())
    shown = [variation(line, resources.score_curve, model, material) for line in (first, *others)]
    if first.mate < 0 and root.narrowed:  # A move that was left out may hold, or last longer.
        shown = [replace(found, mate=None) for found in shown]
    if root.verdicts:
        shown = [root.verdicts[found.pv[0]].correct(found) for found in shown]
    return tuple(shown)


def playout_limit(limits: Limits, resources: Resources, most: int | None = None) -> int | None:
    depths = [] if limits.depth is None else [limits.depth]
    if limits.mate is not None and limits.move_time is None and limits.nodes is None and not depths:
        depths.append(min(MATE_SEARCH_DEPTH + max(limits.mate, 1), MAX_MATE_SEARCH_DEPTH))
    bounds = [playouts_for_depth(depth, resources.parameters["depth_growth"]) for depth in depths]
    bounds += [nodes for nodes in (limits.nodes, most) if nodes is not None]
    return min(bounds, default=None)
