"""An Lc0 weights file as an fp32 ONNX model, with the tensor names that `lc0 leela2onnx` uses."""

import onnx
from google.protobuf.message import DecodeError

from batchmate.common.errors import ModelError
from batchmate.nn.families.lc0 import family, file
from batchmate.nn.families.lc0.attention import attention_body
from batchmate.nn.families.lc0.file import Message
from batchmate.nn.families.lc0.heads import Heads
from batchmate.nn.families.lc0.layers import LayerOutput, Layers
from batchmate.nn.families.lc0.residual import residual_body
from batchmate.nn.onnx.precision import parse_model, widen


def convert(content: bytes) -> onnx.ModelProto:
    net = file.parse(content)
    metadata = {family.INPUT_FORMAT_KEY: str(net.format.network.input)}
    if net.HasField("onnx"):
        return _unwrap(net.onnx, metadata)
    try:
        return _build(net.weights, net.format.network).finish(metadata)
    except ValueError as error:
        raise ModelError(f"the Lc0 network's layers do not fit together: {error}") from None


def _build(weights: Message, network: Message) -> Layers:
    graph = Layers(network)
    body = LayerOutput(graph.input(family.PLANES, 112, 8, 8), 112)
    if network.structure in file.ATTENTION_BODIES:
        body = attention_body(graph, body, weights, network)
    else:
        body = residual_body(graph, body, weights)
    heads = Heads(graph, body, weights, network)
    heads.add_policy()
    heads.add_value()
    if network.moves_left:
        heads.add_moves_left()
    return graph


def _unwrap(embedded: Message, metadata: dict[str, str]) -> onnx.ModelProto:
    try:
        model = widen(parse_model(embedded.model))
    except DecodeError:
        raise ModelError("the ONNX model inside the Lc0 file is damaged") from None
    names = {
        embedded.planes: family.PLANES,
        embedded.policy: family.POLICY,
        embedded.wdl: family.WDL,
        embedded.value: family.VALUE,
        embedded.moves_left: family.MOVES_LEFT,
    }
    names.pop("", None)
    graph = model.graph
    for port in (*graph.input, *graph.output, *graph.value_info):
        port.name = names.get(port.name, port.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    onnx.helper.set_model_props(model, metadata)
    return model
