"""Reads an ONNX file's inputs, outputs and metadata, without the slow import of `onnx`."""

from typing import Any

from google.protobuf.message import DecodeError

from batchmate.common.errors import ModelError
from batchmate.nn.family import Signature, Tensor
from batchmate.nn.messages import message_class

_Model = message_class(
    "Model",
    {
        "Model": "ir_version:1:int64 graph:7:Graph opsets:8:bytes* metadata:14:Entry*",
        "Entry": "key:1:string value:2:string",
        "Graph": "weights:5:Value* inputs:11:Port* outputs:12:Port*",
        "Value": "name:8:string",
        "Port": "name:1:string type:2:Type",
        "Type": "tensor:1:TensorType",
        "TensorType": "element:1:int32 shape:2:Shape",
        "Shape": "axes:1:Axis*",
        "Axis": "length:1:int64 name:2:string",
    },
)
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    16: "bfloat16",
}


def read_signature(content: bytes) -> Signature:
    foreign = ModelError("not an ONNX or Lc0 network file")
    # Every ONNX writer starts with field 1, the version of the format.
    if not content.startswith(b"\x08"):
        raise foreign
    try:
        model = _Model.FromString(content)
    except DecodeError:
        raise ModelError("the ONNX file is cut short or damaged") from None
    if not (model.graph.inputs and model.graph.outputs and model.opsets):
        raise foreign
    weights = {weight.name for weight in model.graph.weights}  # Old files list them as inputs.
    return Signature(
        inputs=tuple(_tensor(port) for port in model.graph.inputs if port.name not in weights),
        outputs=tuple(_tensor(port) for port in model.graph.outputs),
        metadata={entry.key: entry.value for entry in model.metadata},
    )


def _tensor(port: Any) -> Tensor:
    tensor = port.type.tensor
    shape = tuple(
        axis.length if axis.length > 0 else axis.name or "N" for axis in tensor.shape.axes
    )
    return Tensor(port.name, _DTYPES.get(tensor.element, "other"), shape)
