"""Protocol Buffers classes from the `.proto` files, which the build compiles to `.binpb`.

Unlike generated Python, a compiled descriptor works with every release of `protobuf`.
"""

from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages


def message_class(proto: str, name: str) -> Any:
    """`proto` is a path from this folder. After a change to it, build again."""
    compiled = (Path(__file__).parent / proto).with_suffix(".binpb").read_bytes()
    (file,) = FileDescriptorSet.FromString(compiled).file
    return GetMessages([file])[f"{file.package}.{name}"]
