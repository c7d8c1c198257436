"""A network file of any family, ready to be given to ONNX Runtime."""

import gzip
import hashlib
import importlib
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.batch import Batch
from batchmate.nn.family import Encoding, Signature, Tensor
from batchmate.nn.signature import read_signature

# Each has `recognise(signature) -> Encoding | None`. The first to answer gets the file.
FAMILIES = [
    "batchmate.nn.native.family",
    "batchmate.nn.lc0.family",
]

GZIP_MAGIC = b"\x1f\x8b"
LC0_MAGIC = b"\x0d\xc0\x01\x00\x00"


@dataclass(frozen=True)
class Network:
    path: Path
    digest: str  # SHA-256 of the file at `path`
    source: Path | bytes = field(repr=False)  # the ONNX model
    signature: Signature
    encoding: Encoding

    @property
    def family(self) -> str:
        return self.encoding.family

    @property
    def metadata(self) -> Mapping[str, str]:
        return self.signature.metadata

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.signature.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.signature.outputs

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.encoding.auxiliary

    @property
    def has_moves_left(self) -> bool:
        return self.encoding.has_moves_left

    def new_batch(self, capacity: int) -> Batch:
        return self.encoding.new_batch(capacity)

    def describe(self) -> list[str]:
        return [
            f"model: {self.path} ({self.family})",
            f"inputs: {', '.join(map(str, self.inputs))}",
            f"outputs: {', '.join(map(str, self.outputs))}",
            f"auxiliary outputs: {', '.join(self.auxiliary) or 'none'}",
        ]


def load_network(model: str | os.PathLike[str] | None, batch_size: int = 0) -> Network:
    path = (
        Path(str(resources.files("batchmate.model")), "default.onnx")
        if model is None
        else Path(model)
    )
    try:
        content = path.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        if content.startswith(GZIP_MAGIC):
            content = gzip.decompress(content)
        if content.startswith(LC0_MAGIC):
            from batchmate.nn.lc0.convert import convert

            content = convert(content).SerializeToString()
        signature = read_signature(content)
        return Network(path, digest, content, signature, _recognise(signature))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ModelError(f"{path}: the gzip file is cut short or damaged") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _recognise(signature: Signature) -> Encoding:
    for module in FAMILIES:
        encoding: Encoding | None = importlib.import_module(module).recognise(signature)
        if encoding:
            return encoding
    inputs = ", ".join(map(str, signature.inputs))
    raise ModelError(f"not a chess network of a known family: its inputs are {inputs}")
