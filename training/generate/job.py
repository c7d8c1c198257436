"""Filling a folder with shards, on several cores or machines and over any number of runs."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from batchmate.arena.client.driver import EngineSpec
from batchmate.arena.openings import read_openings
from batchmate.cluster.pools import open_pool
from batchmate.common.job import RECORD_NAME, folder_job
from batchmate.data.files.side import side_path
from batchmate.training.generate.shards import LabelSettings, write_shard

SHARD_NAME = re.compile(r"shard-(\d+)(?:-first-(\d+))?\.binpack")


class Shard(NamedTuple):
    number: int
    size: int
    path: Path


class Totals(NamedTuple):
    positions: int  # in the folder
    new_positions: int  # of those, labelled by this run
    shards: int


class ShardFolder:
    """A shard is finished once it has its name. One that stops short says so in that name."""

    def __init__(self, folder: Path, shard_size: int) -> None:
        self.folder, self.shard_size = folder, shard_size
        self.shards: dict[int, Shard] = {}
        self.positions = 0
        for path in folder.iterdir():
            if found := SHARD_NAME.fullmatch(path.name):
                self.add(Shard(int(found[1]), int(found[2] or shard_size), path))

    def add(self, shard: Shard) -> None:
        """Count a finished shard. Of two with one number, the longer holds the shorter."""
        self.positions += shard.size
        if twin := self.shards.get(shard.number):
            shorter, shard = sorted((twin, shard))
            self.positions -= shorter.size
            shorter.path.unlink()
            side_path(shorter.path).unlink(missing_ok=True)
        self.shards[shard.number] = shard

    def missing(self, positions: int) -> Iterator[Shard]:
        for number, start in enumerate(range(0, positions, self.shard_size)):
            size = min(self.shard_size, positions - start)
            if number not in self.shards or self.shards[number].size < size:
                part = f"-first-{size}" if size < self.shard_size else ""
                yield Shard(number, size, self.folder / f"shard-{number:06}{part}.binpack")


@dataclass(frozen=True)
class LabelJob:
    """Settings whose teacher has been tried, and where they are to run."""

    settings: LabelSettings
    books: Sequence[Path]
    shard_size: int
    workers: int | None
    cluster: str | None
    recorded: Mapping[str, object]  # the settings as the user gave them

    @classmethod
    def prepare(
        cls,
        settings: LabelSettings,
        *,
        shard_size: int,
        books: Sequence[Path] = (),
        workers: int | None = None,
        cluster: str | None = None,
    ) -> Self:
        settings = replace(settings, book=read_books(books))
        with settings.start_teacher() as teacher:
            recorded = settings.describe(teacher.name)
        engine = anchored(settings.engine) if cluster else settings.engine
        settings = replace(settings, engine=engine, teacher_name=teacher.name)
        return cls(settings, books, shard_size, workers, cluster, recorded)

    def describe(self) -> dict[str, object]:
        return {**self.recorded, "shard_size": self.shard_size}

    def files(self) -> list[Path]:
        engine = self.settings.engine
        return [*self.books, *([engine] if isinstance(engine, Path) else engine.files())]


def generate(
    job: LabelJob,
    output: Path,
    positions: int,
    *,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Totals:
    """Bring `output` up to `positions`. That number and the workers may change between runs."""
    with folder_job(
        "generate",
        output,
        settings=job.describe(),
        inputs=job.files(),
        products=["shard-*.binpack", "shard-*.binpack.side"],
        force=force,
    ):
        origin = {"command": "generate", **job.recorded, "books": [book.name for book in job.books]}
        folder = ShardFolder(output.absolute(), job.shard_size)
        before = folder.positions
        progress(before, positions)
        with open_pool(job.cluster, job.workers, shared=[output / RECORD_NAME], pin=True) as pool:
            work = partial(fill_shard, job.settings, origin)
            for shard, _ in pool.as_finished(work, folder.missing(positions)):
                folder.add(shard)
                progress(folder.positions, positions)
        return Totals(folder.positions, folder.positions - before, len(folder.shards))


def fill_shard(settings: LabelSettings, origin: Mapping[str, object], shard: Shard) -> None:
    write_shard(settings, *shard, origin)


def anchored(engine: EngineSpec | Path) -> EngineSpec | Path:
    """The same engine, for a worker that has another working folder."""
    if isinstance(engine, Path):
        return engine.absolute()

    def anchor(word: str) -> str:
        flag, equals, value = word.rpartition("=")
        return flag + equals + str(Path(value).absolute()) if os.path.isfile(value) else word  # noqa: PTH113

    program, *arguments = engine.command
    options = {name: anchor(value) for name, value in engine.options.items()}
    return EngineSpec((str(Path(program).absolute()), *map(anchor, arguments)), options)


def read_books(books: Sequence[Path]) -> tuple[str, ...]:
    """Return the books' last positions, less the Chess960 castling that no binpack can hold."""
    fens = []
    for opening in itertools.chain.from_iterable(map(read_openings, books)):
        fields = opening.game().fen().split()
        if opening.chess960:
            fields[2] = "-"
        fens.append(" ".join(fields))
    return tuple(fens)
