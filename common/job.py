"""Long jobs: one run at a time on an output, which the same command can always go on with.

A job owns a folder. `job.json` there records its kind, its settings, its inputs' fingerprints and
whatever state it saves. A job whose output is one file keeps that folder beside it.
"""

import filecmp
import json
import os
import reprlib
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write, copy_file
from batchmate.common.outputs import (
    check_output,
    explain_full_disk,
    fingerprint,
    locked,
    refuse_input,
    remove_temporaries,
    sampled_fingerprint,
)

FORMAT_VERSION = 1
RECORD_NAME = "job.json"
LOCK_NAME = ".job.lock"
RECORD_FIELDS = {"kind": str, "settings": dict, "inputs": list, "state": dict}
AFTER_FULL_DISK = "finished work is kept, and the same command goes on once there is room"
# An upgrade may replace the networks here, so a job keeps a copy of the one that it reads.
SHIPPED = Path(__file__).resolve().parents[1] / "model"

Record = dict[str, Any]


class Job:
    """A locked folder and its record."""

    def __init__(self, folder: Path, output: Path, record: Record, *, resumed: bool) -> None:
        self.folder = folder
        self.output = output
        self.resumed = resumed
        self._record = record

    @property
    def state(self) -> dict[str, Any]:
        """What was last given to `save`."""
        return dict(self._record["state"])

    @property
    def replaced_input(self) -> dict[str, str] | None:
        """The name and fingerprint of the input that it began with, if another took its place."""
        return self._record.get("replaced_input")

    def keep_if_shipped(self, path: Path) -> None:
        if path.resolve().parent == SHIPPED:
            kept = self.folder / path.name
            if not (kept.is_file() and filecmp.cmp(path, kept, shallow=False)):
                copy_file(path, kept)

    def save(self, state: Mapping[str, object]) -> None:
        self.update_record(state=dict(state))

    def publish(self, finished: Path) -> None:
        """Move a file from the job's folder onto the output of a `file_job`."""
        with finished.open("r+b") as file:
            os.fsync(file.fileno())
        # A kill may come on either side of the rename, so both versions count as ours.
        new = fingerprint(finished)
        self.update_record(own_outputs=[*self._record.get("own_outputs", []), new])
        finished.replace(self.output)
        self.update_record(own_outputs=[new], published=True)

    def update_record(self, **fields: object) -> None:
        record = self._record | fields
        with atomic_write(self.folder / RECORD_NAME) as file:
            file.write(json.dumps(record, indent=1).encode())
        self._record = record


@contextmanager
def folder_job(
    kind: str,
    output: Path,
    *,
    settings: Mapping[str, object],
    inputs: Sequence[Path] = (),
    products: Sequence[str] = (),
    replace_first_input: bool = False,
    force: bool = False,
) -> Iterator[Job]:
    """Start or resume a job that fills the folder `output`.

    `products` are globs for what it writes there. If the folder is not this job's, `force` deletes
    those, and nothing else, and starts afresh. With `replace_first_input`, the job goes on even
    though that input differs.
    """
    refuse_input(output, inputs)
    needed = {place for path in map(Path.resolve, inputs) for place in (path, *path.parents)}
    for product in find_products(output, products):
        if product.resolve() in needed:
            raise JobError(f"{product} is an input; choose another output")
    if output.exists() and not output.is_dir():
        raise JobError(f"{output} is a file; name a folder")
    if not force and is_foreign(output):
        raise JobError(f"{output} holds other files; choose a new folder, or give --force")
    wanted = new_record(kind, settings, inputs)
    with holding(output, output):
        record = read_record(output, force=force)
        if record and record["inputs"] and replace_first_input:
            record.setdefault("replaced_input", record["inputs"][0])
            record["inputs"][0] = wanted["inputs"][0]
        yield start(output, output, record, wanted, inputs, products, force=force)


@contextmanager
def file_job(
    kind: str,
    output: Path,
    *,
    settings: Mapping[str, object],
    inputs: Sequence[Path] = (),
    keeps_work: bool = False,
    force: bool = False,
) -> Iterator[Job]:
    """Start or resume a job that ends by publishing the one file `output`.

    One that `keeps_work` in its folder, to add to it later, goes on though the output has gone.
    """
    folder = folder_beside(output)
    check_output(output, inputs, force=force or folder.is_dir())
    if is_foreign(folder):
        raise JobError(f"{folder} is in the way; choose another output")
    wanted = new_record(kind, settings, inputs)
    with holding(folder, output):
        record = read_record(folder, force=force)
        if not output.exists():
            if record and record.get("published") and (force or not keeps_work):
                record = None  # Deleting the result is how a user asks to start again.
        elif not record or not {fingerprint(output), sampled_fingerprint(output)}.intersection(
            record.get("own_outputs", [])
        ):
            check_output(output, force=force)
            if record and record.get("published"):
                record = None
        yield start(folder, output, record, wanted, inputs, ["*"], force=force)


def folder_beside(output: Path) -> Path:
    return output.parent / f"{output.name}.job"


def job_folder(output: Path) -> Path:
    return output if output.is_dir() else folder_beside(output)


def recorded_job(output: Path) -> Record:
    """The record of the job that the same command would go on with on `output`, or else {}."""
    record = read_record(job_folder(output), force=True)
    return record if record and (output.exists() or not record.get("published")) else {}


def recorded_settings(output: Path) -> dict[str, Any]:
    return dict(recorded_job(output).get("settings", {}))


def job_seed(output: Path, given: int | None) -> int:
    """For a job whose runs should differ: the seed given, else its own, else a new one."""
    if given is not None:
        return given
    recorded = recorded_settings(output).get("seed")
    return recorded if isinstance(recorded, int) else secrets.randbits(48)


@contextmanager
def holding(folder: Path, output: Path) -> Iterator[None]:
    with explain_full_disk(output, AFTER_FULL_DISK):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / LOCK_NAME, output):
            remove_temporaries(folder)
            yield


def is_foreign(folder: Path) -> bool:
    return not (folder / RECORD_NAME).exists() and any(folder.glob("[!.]*"))


def find_products(folder: Path, patterns: Sequence[str]) -> set[Path]:
    return {path for pattern in patterns for path in folder.glob(pattern)}


def new_record(kind: str, settings: Mapping[str, object], inputs: Sequence[Path]) -> Record:
    return {
        "version": FORMAT_VERSION,
        "kind": kind,
        "settings": json.loads(json.dumps(dict(settings))),  # As they will be when read back.
        "inputs": [{"name": path.name, "fingerprint": fingerprint(path)} for path in inputs],
        "state": {},
    }


def read_record(folder: Path, *, force: bool) -> Record | None:
    """Return the folder's record, or None if it has none that can be used."""
    path = folder / RECORD_NAME
    if not path.exists():
        return None
    try:
        record: Record = json.loads(path.read_bytes())
        if record["version"] > FORMAT_VERSION:
            raise JobError(f"{path} was written by a later Batchmate; upgrade to go on with it")
        if all(isinstance(record[name], kind) for name, kind in RECORD_FIELDS.items()):
            # The first release had this parameter. It did nothing in a job, and cannot be given.
            record["settings"].get("search", {}).pop("ProbeVisits", None)
            return record
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    if force:
        return None
    raise JobError(f"{path} is damaged or not Batchmate's; give --force to start again")


def start(
    folder: Path,
    output: Path,
    record: Record | None,
    wanted: Record,
    inputs: Sequence[Path],
    products: Sequence[str],
    *,
    force: bool,
) -> Job:
    spared = {RECORD_NAME, LOCK_NAME, *(path.name for path in SHIPPED.glob("*.onnx"))}
    found = find_products(folder, products) - {folder / name for name in spared}
    if record:
        complete_fingerprints(record, wanted, inputs, folder, force=force)
        difference = find_difference(record, wanted)
        if not difference:
            return begin(Job(folder, output, record, resumed=True), inputs)
        if not force and (record["kind"] != wanted["kind"] or has_work(record, found)):
            raise JobError(
                f"{output} was started {difference}; repeat that command, choose another output, "
                "or give --force to discard it"
            )
        # A kill in mid-deletion must not leave a record that promises the deleted work.
        Job(folder, output, wanted | {"kind": "a discarded job"}, resumed=False).save({})
    for product in found:
        if product.is_dir() and not product.is_symlink():
            shutil.rmtree(product)
        else:
            product.unlink(missing_ok=True)
    return begin(Job(folder, output, wanted, resumed=False), inputs)


def begin(job: Job, inputs: Sequence[Path]) -> Job:
    job.update_record()
    for path in inputs:
        job.keep_if_shipped(path)
    return job


def complete_fingerprints(
    record: Record, wanted: Record, inputs: Sequence[Path], folder: Path, *, force: bool
) -> None:
    """A record may know a large input by samples alone, which cannot show every edit.

    So `force` trusts them only for a file that is older than the record.
    """
    saved = (folder / RECORD_NAME).stat().st_mtime
    for before, now, path in zip(record["inputs"], wanted["inputs"], inputs, strict=False):
        if (
            before["fingerprint"] != now["fingerprint"]
            and before["fingerprint"] == sampled_fingerprint(path)
            and not (force and path.stat().st_mtime > saved)
        ):
            before["fingerprint"] = now["fingerprint"]


def has_work(record: Record, products: set[Path]) -> bool:
    """A job that failed at once, as after a mistyped option, must not bar the corrected command."""
    if record["state"] or record.get("own_outputs"):
        return True
    return any(path.is_dir() or path.lstat().st_size for path in products)


def find_difference(old: Record, new: Record) -> str | None:
    """Say how the job `old` differs from `new`, in words that follow "was started"."""
    if old["kind"] != new["kind"]:
        return f"by {old['kind']}, not {new['kind']}"
    for name in old["settings"] | new["settings"]:
        before, now = old["settings"].get(name), new["settings"].get(name)
        if before != now:
            return f"with {name.replace('_', ' ')} {reprlib.repr(before)}, not {reprlib.repr(now)}"
    if len(old["inputs"]) != len(new["inputs"]):
        return f"with {len(old['inputs'])} input files, not {len(new['inputs'])}"
    for before, now in zip(old["inputs"], new["inputs"], strict=True):
        if before["fingerprint"] == now["fingerprint"]:
            continue
        samples, _, changed = before["fingerprint"].partition("@")
        if changed and now["fingerprint"].startswith(samples):
            return (
                f"with a {before['name']} dated {changed} (if this is an unchanged copy, "
                "give it that date with `touch -d`)"
            )
        return f"with a {before['name']} that differs from this {now['name']}"
    return None
