"""From a file of games or problems to what `batchmate analyse` writes."""

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from batchmate.arena.analysis import solving, summaries
from batchmate.arena.analysis.analyst import Analyst
from batchmate.arena.analysis.annotation import annotate
from batchmate.arena.analysis.games import Collection, read_collection
from batchmate.arena.analysis.page.writing import MAX_GAMES, write_page
from batchmate.arena.analysis.review import Review, review_game
from batchmate.arena.analysis.suite import read_suite
from batchmate.board.formats.pgn import parse_game
from batchmate.common.errors import DataError, OptionError
from batchmate.common.files import atomic_write
from batchmate.common.outputs import claim_output
from batchmate.engine.limits import Limits
from batchmate.engine.options import Options

MAX_FILE_MIB = {".pgn": 1024, ".epd": 64, ".fen": 64}
PAGE_SUFFIXES = (".html", ".htm")

Notify = Callable[[str], None]
Write = Callable[[bytes], object]
Progress = Callable[[int, int], None]
Result = tuple[dict[str, Any], str]  # the figures, and the text that sums them up


@dataclass(frozen=True)
class Request:
    file: Path
    output: Path | None
    options: Options
    limits: Limits
    annotator: str
    numbers: range | None = None  # of the games; by default, all
    encoding: str | None = None
    force: bool = False

    @property
    def wants_page(self) -> bool:
        return self.output is not None and self.output.suffix.lower() in PAGE_SUFFIXES

    def method(self) -> str:
        limits, network = self.limits, self.options["WeightsFile"]
        efforts = {"{:g} s": limits.move_time, "{:,} nodes": limits.nodes, "depth {}": limits.depth}
        effort = " or ".join(form.format(value) for form, value in efforts.items() if value)
        name = f"{self.annotator} with {Path(network).name}" if network else self.annotator
        return f"{name}, {effort} a position."


def run_analysis(
    request: Request, stdout: Write | None, notify: Notify, progress: Progress
) -> Result:
    """With no output, annotated games go to `stdout` as each is finished."""
    is_games = _check(request) == ".pgn"
    with _destination(request) as file:
        if is_games:
            figures = _review(request, file.write if file else stdout, notify, progress)
            return figures, summaries.games(figures) if file else ""
        return _solve(request, file, notify, progress)


def _check(request: Request) -> str:
    """Return the suffix that says what the file holds."""
    file, output = request.file, request.output
    suffix = Path(file.name.lower().removesuffix(".txt")).suffix  # Notepad adds that.
    size = file.stat().st_size
    if suffix not in MAX_FILE_MIB:
        raise OptionError(f"{file}: name games .pgn, and a test suite .epd or .fen")
    if size > MAX_FILE_MIB[suffix] << 20:
        raise DataError(f"{file} is over the limit of {MAX_FILE_MIB[suffix]} MiB")
    is_for_games = request.wants_page or (output and output.suffix.lower() == ".pgn")
    if suffix == ".pgn" and output and not is_for_games:
        raise OptionError(f"{output}: games are written as .pgn or .html")
    if suffix != ".pgn" and (is_for_games or request.numbers):
        raise OptionError(f"--game, .pgn and .html are for games, and {file} is a test suite")
    try:
        "a".encode(request.encoding or "utf-8")
    except (LookupError, ValueError):
        raise OptionError(f"there is no encoding {request.encoding!r}") from None
    return suffix


@contextmanager
def _destination(request: Request) -> Iterator[BinaryIO | None]:
    if request.output is None:
        yield None
        return
    inputs = request.file, Path(request.options["WeightsFile"] or request.file)
    claim = claim_output(request.output, inputs, force=request.force)
    with claim, atomic_write(request.output) as file:
        yield file


def _solve(request: Request, file: BinaryIO | None, notify: Notify, progress: Progress) -> Result:
    problems, faults = read_suite(request.file, request.encoding)
    if not problems:
        raise DataError(faults[0] if faults else f"{request.file} holds no position")
    for fault in faults:
        notify(fault)
    answers = []
    with closing(Analyst(request.options, request.limits, notify)) as analyst:
        for problem in problems:
            answers.append(solving.solve(analyst, problem))
            progress(len(answers), len(problems))
    figures = {"skipped": len(faults)} | solving.figures(answers)
    summary = summaries.suite(figures)
    whole = f"{summaries.answers(answers)}\n{summary}"
    if file:
        file.write(whole.encode())
    return figures, summary if file else whole


def _review(
    request: Request, write: Write | None, notify: Notify, progress: Progress
) -> dict[str, Any]:
    collection = _read_games(request, notify)
    done, figures = itertools.count(1), []

    def reviews(analyst: Analyst) -> Iterator[Review]:
        for number, text in collection.games.items():
            review = review_game(
                analyst,
                number,
                parse_game(text),
                lambda: progress(next(done), collection.positions),
            )
            figures.append(review.figures())
            yield review

    with closing(Analyst(request.options, request.limits, notify)) as analyst:
        if request.wants_page:
            texts = iter([write_page(reviews(analyst), collection.broken, request.method())])
        else:
            texts = (annotate(review, request.annotator) for review in reviews(analyst))
        for text in texts:
            if write:
                write(text.encode())
    return {"games": len(figures), "skipped": len(collection.broken), "reviews": figures}


def _read_games(request: Request, notify: Notify) -> Collection:
    path, numbers = request.file, request.numbers
    most = MAX_GAMES if request.wants_page else None
    collection = read_collection(path, request.encoding, numbers or range(1, sys.maxsize), most)
    faults = [f"{path}: game {number}: {fault}" for number, fault in collection.broken.items()]
    if not collection.games:
        wanted = f"game {numbers.start}" if numbers else "game"
        raise DataError(faults[0] if faults else f"{path} holds no {wanted}")
    for fault in faults:
        notify(fault)
    return collection
