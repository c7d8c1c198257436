"""Data sets: the files that the user names, with a weight and a score unit."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from batchmate.common.errors import DataError, JobError, OptionError
from batchmate.common.outputs import refuse_input
from batchmate.data.binpack.chunks import HEADER
from batchmate.data.files.side import is_positive, read_side, side_path
from batchmate.data.files.streams import FileStream
from batchmate.data.formats.extensions import READABLE, WRITABLE, extension, format_of
from batchmate.data.formats.pgn_scores import CENTIPAWNS

MAX_SETS = 65536
TEXT_CHUNK_BYTES = 16 << 20  # and .bin's
SELF_PLAY_SHARD = "shard-*.binpack"  # The PGN of the same name repeats its games.
SETTING = re.compile(r"(.+),\s*(weight|unit)=([^,]*)", re.IGNORECASE | re.DOTALL)
RECORD_SUFFIXES = (".side", ".json", ".job", ".onnx")  # What jobs keep beside their data.
MOST_NAMED = 20

logger = logging.getLogger("batchmate")


class DataSet:
    """A file, a folder or a glob.

    `weight` is its share of the entries, against the other sets' weights. `unit` is the score that
    stands for one pawn, and overrides what side files say.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        weight: float | None = None,
        unit: float | None = None,
    ) -> None:
        self.name, self.weight, self.unit = os.fspath(source), weight, unit
        for setting, value in (("weight", weight), ("unit", unit)):
            if value is not None and not is_positive(value):
                raise OptionError(f"the {setting} of {self.name} must be above 0, got {value}")
        self.measured_unit: float | None = None  # for scores that have no other
        self.files = _find_files(self.name)
        self.file_sizes = [path.stat().st_size for path in self.files]
        self.size = sum(self.file_sizes)

    @classmethod
    def parse(cls, text: str) -> "DataSet":
        """Read the command line's form, such as `runs/a,weight=2,unit=361`."""
        settings = {}
        while not os.path.exists(text) and (match := SETTING.fullmatch(text)):  # noqa: PTH110
            text, name, value = match.groups()
            try:
                settings[name.lower()] = float(value)
            except ValueError:
                raise OptionError(f"the {name} of {text} must be a number, got {value!r}") from None
        return cls(text, **settings)

    @cached_property
    def chunk_sizes(self) -> list[int]:
        """About how many bytes of each file make a chunk."""
        sizes = map(min, map(_chunk_size, self.files), self.file_sizes)
        return [max(size, 1) for size in sizes]

    def units(self) -> set[float | None]:
        """Return the units that its scores have, with None for unknown."""
        return {self.unit} if self.unit else {unit for path in self.files for unit in _units(path)}

    def files_without_unit(self) -> list[Path]:
        return [] if self.unit else [path for path in self.files if None in _units(path)]

    def describe(self) -> list[float | None]:
        """For a job's record: what the files' fingerprints leave unsaid."""
        measured = [self.measured_unit] if self.measured_unit else []
        return [len(self.files), self.weight, self.unit, *measured]

    def would_include(self, output: Path) -> bool:
        """Whether the file `output`, or data written in that folder, may become part of the set."""
        pattern = Path(os.path.expanduser(self.name)).resolve()  # noqa: PTH111
        place = output.resolve()
        if pattern.exists():
            return place.is_relative_to(pattern)
        is_file = extension(place) in READABLE
        for part, wanted in zip((*place.parts, ""), pattern.parts, strict=False):
            if wanted == "**":
                return not is_file or fnmatch(place.name, pattern.name) or "." not in pattern.name
            if part and not fnmatch(part, wanted):
                return False
        # A folder that matches is taken whole, and one with the pattern's files may gain more.
        return len(place.parts) >= len(pattern.parts) - (not is_file)

    def __repr__(self) -> str:
        return f"DataSet({self.name!r}, weight={self.weight}, unit={self.unit})"


OneSet: TypeAlias = DataSet | str | os.PathLike[str]


def as_data_sets(sets: OneSet | Iterable[OneSet]) -> list[DataSet]:
    given = [sets] if isinstance(sets, DataSet | str | os.PathLike) else sets
    found = [one if isinstance(one, DataSet) else DataSet(one) for one in given]
    if not 1 <= len(found) <= MAX_SETS:
        raise OptionError(f"give from 1 to {MAX_SETS} data sets, not {len(found)}")
    if len({one.weight is None for one in found}) > 1:
        unweighted = next(one for one in found if one.weight is None)
        raise OptionError(f"{unweighted.name} has no weight: give every data set one, or none")
    return found


def refuse_inside(output: Path, sets: Iterable[DataSet]) -> None:
    """Or whatever reads that set next would meet its positions twice."""
    for each in sets:
        refuse_input(output, each.files)
        if each.would_include(output):
            raise JobError(
                f"{output} would be part of the input {each.name}; choose another output"
            )


def _chunk_size(path: Path) -> int:
    if (
        extension(path) == ".binpack"
        and len(header := FileStream(path).peek(HEADER.size)) == HEADER.size
    ):
        return HEADER.size + int(HEADER.unpack(header)[1])
    return TEXT_CHUNK_BYTES


def _units(path: Path) -> Iterable[float | None]:
    if extension(path) == ".pgn":
        return [CENTIPAWNS]
    return (line.notes.unit for line in read_side(path)) if side_path(path).exists() else [None]


def _find_files(name: str) -> list[Path]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's raises on an unknown user.
    if name and path.exists():
        if not path.is_dir():
            format_of(path)
        matches = [path]
    else:
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not name or not matches:
            raise DataError(f"{name}: no such file or folder")
    found = [one for match in matches for one in _contents(match)]
    taken = {file for file, is_taken in found if is_taken}
    repeats = {file.with_suffix(".pgn") for file in taken if file.match(SELF_PLAY_SHARD)}
    if not taken:
        raise DataError(f"{name} holds no {', '.join(READABLE)} file")
    others = {file for file, _ in found if file.suffix not in RECORD_SUFFIXES} - taken - repeats
    if left_out := sorted(map(str, others)):
        more = f" and {len(left_out) - MOST_NAMED} more" * (len(left_out) > MOST_NAMED)
        logger.warning(f"left out of {name}: {', '.join(left_out[:MOST_NAMED])}{more}")
    return sorted(taken - repeats)


def _contents(path: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether to take it. PGN beside other data is most likely its source."""
    if not path.is_dir():
        yield path, extension(path) in READABLE
        return
    inside = list(path.iterdir())
    hidden = {one for one in inside if one.name.startswith(".")}
    has_data = any(extension(one) in WRITABLE for one in inside if one not in hidden)
    for one in inside:
        if one in hidden:
            if one.is_dir() or extension(one) in READABLE:
                yield one, False
        elif one.suffix == ".job" or (has_data and extension(one) == ".pgn"):
            yield one, False
        else:
            yield from _contents(one)
