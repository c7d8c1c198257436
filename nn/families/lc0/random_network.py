"""A residual network with random weights, for trying a provider when no real one is at hand."""

import hashlib
from pathlib import Path

import numpy as np

from batchmate.nn.families.lc0 import file
from batchmate.nn.families.lc0.convert import convert
from batchmate.nn.families.lc0.file import Message
from batchmate.nn.network import Network, recognise
from batchmate.nn.onnx.signature import read_signature

FLOAT32_ENCODING = 4


def random_network(blocks: int = 6, width: int = 64) -> Network:
    content = convert(random_weights_file(blocks, width)).SerializeToString()
    signature = read_signature(content)
    name = Path(f"a random {blocks}x{width} residual network")
    digest = hashlib.sha256(content).hexdigest()
    return Network(name, digest, content, signature, recognise(signature))


def random_weights_file(blocks: int, width: int) -> bytes:
    random = np.random.default_rng(0)

    def fill(layer: Message, outputs: int, inputs: int, gain: float = 1) -> None:
        values = random.normal(0, gain * inputs**-0.5, outputs * inputs)
        layer.data, layer.encoding = values.astype("<f4").tobytes(), FLOAT32_ENCODING

    net = file.Net(magic=0x1C0)
    net.format.network.structure, net.format.network.policy = 3, file.CONVOLUTION_POLICY
    weights = net.weights
    fill(weights.stem.weights, width, 112 * 9)
    for _ in range(blocks):
        block = weights.blocks.add()
        fill(block.first.weights, width, width * 9)
        fill(block.second.weights, width, width * 9, blocks**-0.5)  # or sums outgrow fp16
    fill(weights.policy_hidden_convolution.weights, width, width * 9)
    fill(weights.policy_convolution.weights, 80, width * 9)
    fill(weights.value_convolution.weights, 32, width)
    fill(weights.value_hidden_w, 128, 32 * 64)
    fill(weights.value_w, 3, 128)
    content: bytes = net.SerializeToString()
    return content
