"""A run's state on disk."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write

FORMAT_VERSION = 1


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    # By way of memory, because PyTorch reports a full disk as some other error.
    content = io.BytesIO()
    torch.save({"format": FORMAT_VERSION, **state}, content)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    try:
        # PyTorch itself ignores the checksums that it writes.
        if damaged := zipfile.ZipFile(io.BytesIO(content)).testzip():
            raise zipfile.BadZipFile(damaged)
        # `weights_only` admits tensors and plain containers, and runs nothing from the file.
        state: dict[str, Any] = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        version = state["format"]
    except Exception:
        raise JobError(f"{path} is damaged or is no checkpoint; delete it to start again") from None
    if version != FORMAT_VERSION:
        raise JobError(f"{path} needs a later version of Batchmate")
    return state
