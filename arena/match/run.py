"""A match between two UCI engines: paired openings, several games at once, and resuming."""

import contextlib
import logging
import queue
import shutil
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from batchmate.arena.client.driver import batchmate_build
from batchmate.arena.match.engine_pair import EnginePair, PlayerSpec
from batchmate.arena.match.journal import Journal
from batchmate.arena.match.referee import MatchRules
from batchmate.arena.match.standing import PairResult, Standing
from batchmate.arena.match.statistics import Sprt
from batchmate.arena.openings import Opening, OpeningSettings
from batchmate.common.errors import OptionError
from batchmate.common.job import file_job

Progress = Callable[[Standing], None]

logger = logging.getLogger("batchmate")


@dataclass(frozen=True)
class Match:
    first: PlayerSpec
    second: PlayerSpec
    games: int = 100  # at most, with an SPRT
    openings: OpeningSettings = field(default_factory=OpeningSettings)
    rules: MatchRules = field(default_factory=MatchRules)
    sprt: Sprt | None = None
    concurrency: int = 1

    def __post_init__(self) -> None:
        if self.games < 2 or self.games % 2:
            raise OptionError(f"games are played in pairs, so {self.games} will not do")

    def settings(self) -> dict[str, object]:
        """What must stay the same for games to be counted together."""
        settings = asdict(self.openings) | asdict(self.rules)
        del settings["book"], settings["timeout"]
        for which, player in (("first", self.first), ("second", self.second)):
            settings[f"{which}_arguments"] = player.engine.command[1:]
            settings[f"{which}_options"] = dict(player.engine.options)
            settings[f"{which}_limit"] = str(player.limit)
            settings[f"{which}_build"] = batchmate_build(player.engine)
        return settings

    def inputs(self) -> list[Path]:
        files = [self.openings.book] if self.openings.book else []
        for engine in (self.first.engine, self.second.engine):
            files += [Path(shutil.which(engine.command[0]) or engine.command[0]), *engine.files()]
        return files


def play_match(
    match: Match,
    output: Path | None = None,
    *,
    force: bool = False,
    progress: Progress = lambda standing: None,
) -> Standing:
    """Play to the end or to the SPRT's verdict. With a PGN `output`, a later call goes on."""
    opening_of = match.openings.load()
    if output is None:
        return play_the_rest(match, opening_of, None, progress)
    settings, inputs = match.settings(), match.inputs()
    with file_job(
        "match", output, settings=settings, inputs=inputs, keeps_work=True, force=force
    ) as job:
        journal = Journal(job)
        if not output.exists() and (pairs := sum(1 for _ in journal)):
            logger.warning(f"going on from the {2 * pairs} games kept in {job.folder}")
        try:
            return play_the_rest(match, opening_of, journal, progress)
        finally:
            if any(journal):
                journal.publish()


def play_the_rest(
    match: Match, opening_of: Callable[[int], Opening], journal: Journal | None, progress: Progress
) -> Standing:
    standing, played = Standing(match.sprt), set()
    for pair in journal or ():
        standing.add(pair)
        played.add(pair.number)
    if standing.verdict:
        return standing
    rest = ((n, opening_of(n)) for n in range(match.games // 2) if n not in played)
    with contextlib.closing(play_pairs(match, rest, with_pgn=bool(journal))) as pairs:
        for pair in pairs:
            if journal:
                journal.append(pair)
            standing.add(pair)
            progress(standing)
            if standing.verdict:
                break
    return standing


def play_pairs(
    match: Match, openings: Iterator[tuple[int, Opening]], *, with_pgn: bool
) -> Generator[PairResult, None, None]:
    """Yield pairs as they finish. Closing the generator abandons those in progress."""
    results: queue.SimpleQueue[PairResult | BaseException | None] = queue.SimpleQueue()
    lock = threading.Lock()

    def next_opening() -> tuple[int, Opening] | None:
        with lock:
            return next(openings, None)

    def play_on(engines: EnginePair) -> None:
        try:
            with contextlib.closing(engines):
                for number, opening in iter(next_opening, None):
                    results.put(engines.play_pair(number, opening))
            results.put(None)
        except BaseException as error:
            results.put(error)

    def next_result() -> PairResult | BaseException | None:
        while True:  # On Windows, Ctrl-C cannot end a wait that has no time-out.
            with contextlib.suppress(queue.Empty):
                return results.get(timeout=1)

    with contextlib.ExitStack() as stack:
        for _ in range(match.concurrency):
            engines = EnginePair((match.first, match.second), match.rules, with_pgn=with_pgn)
            thread = threading.Thread(target=play_on, args=(engines,), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(engines.abandon)
        for _ in range(match.concurrency):
            for result in iter(next_result, None):
                if isinstance(result, BaseException):
                    raise result
                yield result
