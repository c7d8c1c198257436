"""Protocol Buffers classes from a short table, so that no generated code is needed."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_class(root: str, schema: Mapping[str, str]) -> Any:
    """Each message's fields read `name:number:type`; a repeated one's type ends in `*`."""
    file = descriptor_pb2.FileDescriptorProto(name=root, syntax="proto2")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for text in fields.split():
            name, number, kind = text.removesuffix("*").split(":")
            label = _Field.LABEL_REPEATED if text.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if kind in schema:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))
