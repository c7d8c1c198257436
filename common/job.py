"""Long jobs: one run at a time on an output, which the same command can always go on with.

A job owns a folder. `job.json` there records its kind, its settings, its inputs' fingerprints and
whatever state it saves. A job whose output is one file keeps that folder beside it.
"""

import json
import os
import reprlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write
from batchmate.common.outputs import (
    check_output,
    explain_full_disk,
    fingerprint,
    locked,
    refuse_input,
    remove_temporaries,
)

FORMAT_VERSION = 1
RECORD_NAME = "job.json"
LOCK_NAME = ".job.lock"
RECORD_FIELDS = {"kind": str, "settings": dict, "inputs": list, "state": dict}
AFTER_FULL_DISK = "finished work is kept, and the same command goes on once there is room"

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

    def save(self, state: Mapping[str, object]) -> None:
        self._update(state=dict(state))

    def publish(self, finished: Path) -> None:
        """Move a file from the job's folder onto the output of a `file_job`."""
        with finished.open("r+b") as file:
            os.fsync(file.fileno())
        # A kill may come on either side of the rename, so both versions count as ours.
        new = fingerprint(finished)
        self._update(own_outputs=[*self._record.get("own_outputs", []), new])
        finished.replace(self.output)
        self._update(own_outputs=[new], published=True)

    def _update(self, **fields: object) -> None:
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
    force: bool = False,
) -> Iterator[Job]:
    """Start or resume a job that fills the folder `output`.

    `products` are globs for what it writes there. If the folder is not this job's, `force` deletes
    those, and nothing else, and starts afresh.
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
        yield start(output, output, record, wanted, products, force=force)


@contextmanager
def file_job(
    kind: str,
    output: Path,
    *,
    settings: Mapping[str, object],
    inputs: Sequence[Path] = (),
    force: bool = False,
) -> Iterator[Job]:
    """Start or resume a job that ends by publishing the one file `output`."""
    folder = folder_beside(output)
    check_output(output, inputs, force=force or folder.is_dir())
    if is_foreign(folder):
        raise JobError(f"{folder} is in the way; choose another output")
    wanted = new_record(kind, settings, inputs)
    with holding(folder, output):
        record = read_record(folder, force=force)
        if not output.exists():
            if record and record.get("published"):
                record = None  # Deleting the result is how a user asks to start again.
        elif not record or fingerprint(output) not in record.get("own_outputs", []):
            check_output(output, force=force)
            if record and record.get("published"):
                record = None
        yield start(folder, output, record, wanted, ["*"], force=force)


def folder_beside(output: Path) -> Path:
    return output.parent / f"{output.name}.job"


def recorded_settings(output: Path) -> dict[str, Any]:
    """Those of the job that the same command would go on with on `output`, if there is one."""
    record = read_record(output if output.is_dir() else folder_beside(output), force=True)
    if not record or (record.get("published") and not output.exists()):
        return {}
    return dict(record["settings"])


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
            return record
    except (ValueError, KeyError, TypeError):
        pass
    if force:
        return None
    raise JobError(f"{path} is damaged or not Batchmate's; give --force to start again")


def start(
    folder: Path,
    output: Path,
    record: Record | None,
    wanted: Record,
    products: Sequence[str],
    *,
    force: bool,
) -> Job:
    found = find_products(folder, products) - {folder / RECORD_NAME, folder / LOCK_NAME}
    if record:
        difference = find_difference(record, wanted)
        if not difference:
            return Job(folder, output, record, resumed=True)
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
    job = Job(folder, output, wanted, resumed=False)
    job.save({})
    return job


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
        if before["fingerprint"] != now["fingerprint"]:
            return f"with a {before['name']} that differs from this {now['name']}"
    return None
