"""Lc0's weights file: its fields, their meaning in old versions, and its tensors."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from batchmate.common.errors import ModelError
from batchmate.nn.messages import message_class

Message: TypeAlias = Any  # of a class in weights.proto
Array: TypeAlias = NDArray[np.float32]

Net = message_class("families/lc0/weights.proto", "Net")


class Activation(IntEnum):
    MISH = 1
    RELU = 2
    NONE = 3
    TANH = 4
    SIGMOID = 5
    SELU = 6
    SWISH = 7
    SQUARED_RELU = 8


DENSE_POLICY, CONVOLUTION_POLICY, ATTENTION_POLICY = 1, 2, 3
MAP_EMBEDDING, DENSE_EMBEDDING = 1, 2
ATTENTION_BODIES = (6, 7, 134)
_STRUCTURES = (0, 1, 2, 3, 4, 5, *ATTENTION_BODIES)


def parse(content: bytes) -> Message:
    try:
        net = Net.FromString(content)
    except DecodeError:
        raise ModelError("the Lc0 file is cut short or damaged") from None
    if not (net.HasField("weights") or net.HasField("onnx")):
        raise ModelError("the Lc0 file holds no weights")
    if net.format.network.structure not in _STRUCTURES:
        raise ModelError(f"Lc0's network structure {net.format.network.structure} is unknown")
    _fill_in_old_format(net.format.network, net.weights)
    return net


def _fill_in_old_format(network: Message, weights: Message) -> None:
    """State what files leave unsaid that were written before a field existed."""
    network.input = network.input or 1
    if network.structure <= 2:
        network.policy = DENSE_POLICY
    if network.structure == 4 and weights.encoders:
        network.structure = 6
        if weights.HasField("smolgen_w"):
            network.smolgen_activation = Activation.SWISH
            network.ffn_activation = Activation.SQUARED_RELU
    if network.structure == 6:
        if weights.HasField("policy_heads") and weights.HasField("value_heads"):
            network.embedding = DENSE_EMBEDDING
        elif not network.HasField("embedding"):
            network.embedding = MAP_EMBEDDING


def values(layer: Message) -> Array:
    """A layer's numbers, flat. An absent layer has none."""
    match layer.encoding:
        case 0 | 1:
            share = np.frombuffer(layer.data, "<u2").astype(np.float32) / np.float32(0xFFFF)
            return np.float32(layer.min) * (1 - share) + np.float32(layer.max) * share
        case 2:
            return np.frombuffer(layer.data, "<f2").astype(np.float32)
        case 3:  # bfloat16 is the upper half of a float32.
            return (np.frombuffer(layer.data, "<u2").astype(np.uint32) << 16).view(np.float32)
        case 4:
            return np.frombuffer(layer.data, "<f4")
    raise ModelError(f"Lc0's weight encoding {layer.encoding} is unknown")
