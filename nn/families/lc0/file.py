"""Lc0's weights file: its fields, their meaning in old versions, and its tensors."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from batchmate.common.errors import ModelError
from batchmate.nn.messages import message_class

Message: TypeAlias = Any  # of a class made from the table below
Array: TypeAlias = NDArray[np.float32]

Net = message_class(
    "Net",
    {
        "Net": "magic:1:fixed32 format:4:Format weights:10:Weights onnx:11:Onnx",
        "Format": "encoding:1:int32 network:2:NetworkFormat",
        "NetworkFormat": """input:1:int32 output:2:int32 structure:3:int32 policy:4:int32
            value:5:int32 moves_left:6:int32 activation:7:int32 smolgen_activation:8:int32
            ffn_activation:9:int32 embedding:10:int32""",
        "Onnx": """model:1:bytes type:2:int32 planes:3:string value:4:string wdl:5:string
            policy:6:string moves_left:7:string""",
        "Layer": "min:1:float max:2:float data:3:bytes encoding:4:int32",
        "Convolution": """weights:1:Layer bias:2:Layer mean:3:Layer variance:4:Layer gamma:5:Layer
            beta:6:Layer""",
        "TwoLayers": "first_w:1:Layer first_b:2:Layer second_w:3:Layer second_b:4:Layer",
        "Block": "first:1:Convolution second:2:Convolution excitation:3:TwoLayers",
        "Smolgen": """compress_w:1:Layer first_w:2:Layer first_b:3:Layer first_gamma:4:Layer
            first_beta:5:Layer second_w:6:Layer second_b:7:Layer second_gamma:8:Layer
            second_beta:9:Layer""",
        "Attention": """query_w:1:Layer query_b:2:Layer key_w:3:Layer key_b:4:Layer value_w:5:Layer
            value_b:6:Layer out_w:7:Layer out_b:8:Layer smolgen:9:Smolgen relative_query:10:bytes
            relative_key:11:bytes relative_value:12:bytes""",
        "Encoder": """attention:1:Attention first_gamma:2:Layer first_beta:3:Layer ffn:4:TwoLayers
            second_gamma:5:Layer second_beta:6:Layer""",
        "PolicyHead": """policy_w:1:Layer policy_b:2:Layer query_w:3:Layer query_b:4:Layer
            key_w:5:Layer key_b:6:Layer promotion_w:7:Layer policy_encoders:8:Encoder*
            policy_head_count:9:uint32""",
        "PolicyHeads": "policy_w:1:Layer policy_b:2:Layer vanilla:3:PolicyHead",
        "ValueHead": """value_embedding_w:1:Layer value_embedding_b:2:Layer value_hidden_w:3:Layer
            value_hidden_b:4:Layer value_w:5:Layer value_b:6:Layer""",
        "ValueHeads": "winner:1:ValueHead",
        "Weights": """stem:1:Convolution blocks:2:Block* policy_convolution:3:Convolution
            policy_w:4:Layer policy_b:5:Layer value_convolution:6:Convolution
            value_hidden_w:7:Layer value_hidden_b:8:Layer value_w:9:Layer value_b:10:Layer
            policy_hidden_convolution:11:Convolution moves_convolution:12:Convolution
            moves_hidden_w:13:Layer moves_hidden_b:14:Layer moves_w:15:Layer moves_b:16:Layer
            query_w:17:Layer query_b:18:Layer key_w:19:Layer key_b:20:Layer
            policy_encoders:21:Encoder* promotion_w:22:Layer policy_head_count:24:uint32
            embedding_w:25:Layer embedding_b:26:Layer encoders:27:Encoder* head_count:28:uint32
            value_embedding_w:29:Layer value_embedding_b:30:Layer moves_embedding_w:31:Layer
            moves_embedding_b:32:Layer scale_gate:33:Layer shift_gate:34:Layer smolgen_w:35:Layer
            preprocess_w:37:Layer preprocess_b:38:Layer embedding_gamma:39:Layer
            embedding_beta:40:Layer embedding_ffn:41:TwoLayers embedding_ffn_gamma:42:Layer
            embedding_ffn_beta:43:Layer value_heads:44:ValueHeads policy_heads:45:PolicyHeads""",
    },
)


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
