"""The built-in network, and those of earlier releases, which jobs begun with them still need."""

import hashlib
from pathlib import Path

from batchmate.common.job import RECORD_NAME

DEFAULT = Path(__file__).with_name("default.onnx")
EARLIER = Path(__file__).with_name("earlier")  # Each is named after its architecture.


def begun_with(output: Path | None) -> Path | None:
    """The earlier network, if any, that the job on `output` has recorded."""
    folders = (output, Path(f"{output}.job")) if output else ()
    records = b"".join(
        path.read_bytes() for folder in folders if (path := folder / RECORD_NAME).is_file()
    )
    for network in sorted(EARLIER.glob("*.onnx")) if records else ():
        # A fingerprint holds half of the digest, and `score` records all of it.
        if hashlib.sha256(network.read_bytes()).hexdigest()[:32].encode() in records:
            return network
    return None


def of_architecture(name: str) -> Path:
    earlier = EARLIER / f"{name}.onnx"
    return earlier if earlier.is_file() else DEFAULT
