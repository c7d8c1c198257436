"""The long job of writing rescored data: its guards, its checkpoints, and going on from one."""

import glob
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from batchmate.common.errors import JobError, OptionError
from batchmate.common.job import Job, file_job, folder_job, recorded_job, recorded_settings
from batchmate.common.outputs import fingerprint
from batchmate.data.files.sets import DataSet, refuse_inside
from batchmate.data.files.side import side_path
from batchmate.data.formats.extensions import READABLE, WRITABLE, extension, format_of
from batchmate.data.scoring.output import GrowingOutput, deliver, names_in_folder
from batchmate.data.scoring.settings import ScoringSettings
from batchmate.data.scoring.tally import Tally
from batchmate.data.scoring.tasks import ScoringCursor, SliceTask
from batchmate.model.built_in import DEFAULT
from batchmate.nn.score_curve import DEFAULT_SCORE_SCALE, LogisticCurve

CHECKPOINT_SECONDS = 1.0


class Rescoring:
    """`targets` has the output of each input file, and may be one file throughout."""

    def __init__(
        self,
        job: Job,
        sets: Sequence[DataSet],
        settings: ScoringSettings,
        targets: Sequence[Path],
        origin: Mapping[str, object],
    ) -> None:
        self._job, self._settings, self._targets, self._origin = job, settings, targets, origin
        state = job.state
        self.tally = Tally(sets, settings, state.get("tally"))
        self.cursor = ScoringCursor(*state.get("place", ()))
        self._output: GrowingOutput | None = None
        self._saved_at = time.monotonic()
        if state.get("lengths"):
            self._open(state["output"], state["lengths"])
        elif state:
            deliver(job, state["output"], targets[state["output"]])
        self._delivered: list[int] = state.get("delivered", [])
        for number in self._delivered:
            if not targets[number].exists():
                raise JobError(f"{targets[number]} has gone; delete {job.folder} to start again")

    def add(self, task: SliceTask) -> None:
        """Tally an evaluated task, and write it."""
        if self._output and self._targets[self._output.number] != self._targets[task.file]:
            self.finish_output()
        output = self._output or self._open(task.file)
        self.tally.add(task)
        self.cursor = task.cursor_after
        output.add_labels(self._settings.new_labels(task.piece, self.tally.unit_of(task)))
        ends_chunk = task.piece.ends_chunk or task.reaches_limit
        if ends_chunk:
            output.write_chunk(task.chunk, whole=task.piece.ends_chunk)
        if ends_chunk or time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
            self._save(output.number, output.sync())

    def finish_output(self) -> None:
        if self._output:
            number = self._output.number
            self._output.sync()
            self.close()
            self._delivered.append(number)
            self._save(number, None)
            deliver(self._job, number, self._targets[number])

    def close(self) -> None:
        if self._output:
            self._output.close()
            self._output = None

    def _open(self, number: int, lengths: Sequence[int] = (0, 0, 0)) -> GrowingOutput:
        target, settings = self._targets[number], self._settings
        self._output = GrowingOutput(self._job, number, target, settings, self._origin, lengths)
        return self._output

    def _save(self, output: int, lengths: Sequence[int] | None) -> None:
        """Without `lengths`, that output is complete."""
        files = {"output": output, "lengths": lengths, "delivered": self._delivered}
        self._job.save({"place": self.cursor, **files, "tally": self.tally.state()})
        self._saved_at = time.monotonic()


@contextmanager
def open_rescoring(
    sets: Sequence[DataSet],
    settings: ScoringSettings,
    output: Path,
    network: Mapping[str, Any],
    *,
    force: bool,
) -> Iterator[Rescoring]:
    """`network` is whatever decides its outputs. A name without a data extension is a folder."""
    if not force:
        check_network(output, network["model_sha256"])
    files = [file for each in sets for file in each.files]
    inputs = files + [side for side in map(side_path, files) if side.exists()]
    shape = [each.describe() for each in sets]
    recorded: dict[str, Any] = {**asdict(settings), **network, "data_sets": shape}
    if not force and "scale" in recorded_settings(output):
        # An output has one curve throughout, and a bare scale stands for a sigmoid with no knee.
        scale = recorded["scale"] = recorded.pop("curve").get("scale", DEFAULT_SCORE_SCALE)
        settings = replace(settings, curve=LogisticCurve(scale, knee=math.inf))
    if extension(output) in READABLE and not output.is_dir():
        format_of(output, WRITABLE)
        targets = [output] * len(files)
        opening = file_job("score", output, settings=recorded, inputs=inputs, force=force)
    else:
        names = names_in_folder(files)
        check_names(names)
        targets = [output / name for name in names]
        products = [glob.escape(name.as_posix()) + end for name in names for end in ("", ".side")]
        opening = folder_job(
            "score",
            output,
            settings=recorded,
            inputs=inputs,
            products=[*products, ".*.partial"],
            force=force,
        )
    stated = ("curve" if "curve" in recorded else "scale", "blend")
    origin = {"command": "score", **network} | {key: recorded[key] for key in stated}
    if settings.nodes:
        origin["nodes"] = settings.nodes
    with opening as job, closing(Rescoring(job, sets, settings, targets, origin)) as rescoring:
        if fingerprint(DEFAULT).partition("-")[2] in network["model_sha256"]:
            job.keep_if_shipped(DEFAULT)
        yield rescoring
        rescoring.finish_output()


def check_request(sets: Sequence[DataSet], settings: ScoringSettings, output: Path) -> None:
    refuse_inside(output, sets)
    if settings.sample < 1:
        raise OptionError("--sample cannot go with --output, which keeps chains whole")
    for each in sets:
        if settings.blend and None in each.units():
            raise OptionError(
                f"blending needs the unit of the old scores: name the data as {each.name},unit=208 "
                "with its own number to a pawn"
            )


def check_network(output: Path, digest: str) -> None:
    record = recorded_job(output)
    if record.get("state") and (begun := record["settings"].get("model_sha256", digest)) != digest:
        raise JobError(
            f"{output} began with the network whose SHA-256 starts {begun[:12]}; give --model that "
            "file (another version's built-in network is its model/default.onnx), or give --force "
            "to start again"
        )


def check_names(names: Sequence[Path]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise OptionError(f"{name} is given twice, and a folder has one file for each input")
