"""Turns the file that a user has, whatever its form, into one ONNX model in fp32 or int8."""

import gzip
import hashlib
import io
import stat
import zlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError, EncodeError

from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.families.family import Signature, Tensor
from batchmate.nn.onnx.signature import read_signature

MAX_BYTES = (2 << 30) - 1  # the most that one Protocol Buffers message can hold

GZIP_MAGIC = b"\x1f\x8b"
LC0_MAGIC = b"\x0d\xc0\x01\x00\x00"
ONNX_MAGIC = b"\x08"  # field 1, the version of the format
LFS_MAGIC = b"version https://git-lfs"


class Model(NamedTuple):
    digest: str
    source: Path | bytes
    signature: Signature


def read_model(path: Path) -> Model:
    if "\0" in str(path):
        raise ModelError("no file can have that name")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ModelError("not an ordinary file")
    _check_length(status.st_size)
    # It is opened once, and ONNX Runtime gets bytes: a trainer may replace the file at any time.
    with path.open("rb") as file:
        head = file.peek(len(LFS_MAGIC))
        if not head.startswith(GZIP_MAGIC):
            _check_kind(head)
        if not head.startswith(ONNX_MAGIC):
            return _converted(file, _unpack)
        content = file.read()
    signature = read_signature(content)
    if signature.has_weights_elsewhere:
        content = _with_weights(path)
    if signature.precision in ("fp16", "bf16"):
        return _converted(io.BytesIO(content), _widened)
    return Model(hashlib.sha256(content).hexdigest(), content, signature)


def _converted(file: io.BufferedIOBase, convert: Callable[[bytes], bytes]) -> Model:
    """The signature is remembered too, because reading it from a large model takes seconds."""

    def make() -> bytes:
        file.seek(0)
        return convert(file.read())

    digest = hashlib.file_digest(file, "sha256").hexdigest()
    name = cache.key(digest, "fp32")
    source = cache.cached_model(name, make)
    fields = cache.remembered(name, lambda: asdict(read_signature(cache.content_of(source))))
    for side in ("inputs", "outputs"):
        fields[side] = tuple(
            Tensor(name, dtype, tuple(shape)) for name, dtype, shape in fields[side]
        )
    return Model(digest, source, Signature(**fields))


def _unpack(content: bytes) -> bytes:
    if content.startswith(GZIP_MAGIC):
        content = _decompress(content)
    if content.startswith(ONNX_MAGIC):
        read_signature(content)
        return _widened(content)
    from batchmate.nn.families.lc0.convert import convert  # `onnx` is slow to import.

    model = convert(content)
    _check_length(model.ByteSize())
    return model.SerializeToString()


def _decompress(content: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as file:
            _check_kind(file.peek(len(LFS_MAGIC)))
            content = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ModelError("the gzip file is cut short or damaged") from None
    _check_length(len(content))
    return content


def _widened(content: bytes) -> bytes:
    from batchmate.nn.onnx.precision import parse_model, widen

    return widen(parse_model(content)).SerializeToString()


def _with_weights(path: Path) -> bytes:
    import onnx

    try:
        return onnx.load(path, "protobuf").SerializeToString()
    except (ValueError, DecodeError, EncodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"its weights, kept in another file, cannot be read: {error}") from None


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise ModelError("a network may take at most 2 GB")


def _check_kind(head: bytes) -> None:
    if not head:
        raise ModelError("the file is empty")
    if head.startswith(LFS_MAGIC):
        raise ModelError("this is a Git LFS pointer, not the network; `git lfs pull` fetches that")
    if head[:8].split()[:1] in ([b"1"], [b"2"]):
        raise ModelError("Lc0's text format of 2018 is not supported; use the .pb.gz form")
    if not head.startswith((LC0_MAGIC, ONNX_MAGIC)):
        raise ModelError("not an ONNX or Lc0 network file")
