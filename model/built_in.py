"""The built-in network. An upgrade may replace it, so a job goes on with a copy of its own."""

import filecmp
from pathlib import Path

from batchmate.common.errors import JobError
from batchmate.common.files import copy_file
from batchmate.common.job import SHIPPED, job_folder, recorded_job
from batchmate.common.outputs import fingerprint

DEFAULT = SHIPPED / "default.onnx"
# Where a package has had its networks, by the names that jobs record.
PLACES = {"default.onnx": "default.onnx", "native-256x64.onnx": "earlier/native-256x64.onnx"}


def network_for(output: Path | None, *, force: bool = False) -> Path:
    """What "the built-in network" means to the job on `output`."""
    if output and not force and recorded_job(output):
        kept = job_folder(output) / DEFAULT.name
        if kept.is_file() and not filecmp.cmp(kept, DEFAULT, shallow=False):
            return kept
    return DEFAULT


def lost_network(output: Path) -> str | None:
    """The name of a built-in network that the job began with, and that is no longer at hand."""
    for recorded in recorded_job(output).get("inputs", ()):
        if recorded["name"] in PLACES:
            is_at_hand = recorded["fingerprint"] == fingerprint(network_for(output))
            return None if is_at_hand else recorded["name"]
    return None


def starting_network(output: Path, *, force: bool, copy: Path | None = None) -> Path:
    """For `--init`, where no other network will do. `copy` is one that the job may have made."""
    if not force and (name := lost_network(output)):
        if not (copy and copy.is_file()):
            raise JobError(
                f"{output} began with another version's built-in network; give --init that "
                f"version's model/{PLACES[name]}, or give --force to start again"
            )
        copy_file(copy, output / DEFAULT.name)
    return network_for(output, force=force)
