"""CrazyAra ships a network as a folder, with one file for each batch size."""

import re
from pathlib import Path

from batchmate.common.errors import ModelError

USUAL_BATCH_SIZE = 16
_FIXED_BATCH = re.compile(r"-bsize-(\d+)$")


def choose_file(folder: Path, batch_size: int) -> Path:
    """The file for exactly that size, else the one for any size, else the nearest."""
    files = sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() == ".onnx" and not file.name.startswith(".")
    )
    networks = sorted({_FIXED_BATCH.sub("", file.stem) for file in files})
    if not networks:
        raise ModelError("the folder holds no .onnx file")
    if len(networks) > 1:
        raise ModelError(f"the folder holds several networks; name one: {', '.join(networks)}")
    by_size = {
        int(match[1]) if (match := _FIXED_BATCH.search(file.stem)) else 0: file for file in files
    }
    nearest = min(by_size, key=lambda size: abs(size - (batch_size or USUAL_BATCH_SIZE)))
    return by_size.get(batch_size) or by_size.get(0) or by_size[nearest]
