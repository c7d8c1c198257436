"""How long a 400 MB Lc0 network takes to give its first answer on the CPU, and then again.

The file is made here: random weights in the shape of Lc0's largest attention networks.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from batchmate.nn.families.lc0 import file
from batchmate.nn.families.lc0.file import Message

WIDTH, HEADS, FFN_WIDTH, SMOLGEN_WIDTH = 1024, 32, 1536, 256
RANDOM = np.random.default_rng(0)


def fill(layer: Message, count: int, low: float, high: float) -> None:
    layer.min, layer.max, layer.data = low, high, RANDOM.bytes(2 * count)


def dense(owner: Message, name: str, inputs: int, outputs: int) -> None:
    fill(getattr(owner, f"{name}_w"), inputs * outputs, -(inputs**-0.5), inputs**-0.5)


def norm(owner: Message, name: str, width: int) -> None:
    fill(getattr(owner, f"{name}_gamma"), width, 0.9, 1.1)
    fill(getattr(owner, f"{name}_beta"), width, -0.1, 0.1)


def fill_encoder(encoder: Message) -> None:
    for name in ("query", "key", "value", "out"):
        dense(encoder.attention, name, WIDTH, WIDTH)
    smolgen = encoder.attention.smolgen
    dense(smolgen, "compress", WIDTH, 32)
    dense(smolgen, "first", 64 * 32, SMOLGEN_WIDTH)
    dense(smolgen, "second", SMOLGEN_WIDTH, SMOLGEN_WIDTH * HEADS)
    norm(smolgen, "first", SMOLGEN_WIDTH)
    norm(smolgen, "second", SMOLGEN_WIDTH * HEADS)
    dense(encoder.ffn, "first", WIDTH, FFN_WIDTH)
    dense(encoder.ffn, "second", FFN_WIDTH, WIDTH)
    norm(encoder, "first", WIDTH)
    norm(encoder, "second", WIDTH)


def large_file() -> bytes:
    net = file.Net(magic=0x1C0)
    net.format.network.structure, net.format.network.policy = 6, file.ATTENTION_POLICY
    weights = net.weights
    weights.head_count = HEADS
    dense(weights, "embedding", 112 + 64, WIDTH)
    dense(weights, "smolgen", SMOLGEN_WIDTH, 64 * 64)
    while net.ByteSize() < 390e6:
        fill_encoder(weights.encoders.add())
    for name in ("policy", "query", "key"):
        dense(weights, name, WIDTH, WIDTH)
    dense(weights, "promotion", WIDTH, 4)
    dense(weights, "value_embedding", WIDTH, 32)
    dense(weights, "value_hidden", 64 * 32, 128)
    dense(weights, "value", 128, 3)
    return gzip.compress(net.SerializeToString(), compresslevel=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.pb.gz")
        print(f"file: {path.write_bytes(large_file()) / 1e6:.0f} MB")
        command = [
            sys.executable,
            "-m",
            "batchmate",
            "eval",
            "-",
            "--provider",
            "cpu",
            "--model",
            path,
        ]
        for label in ("first start", "later start", "later start"):
            start = time.perf_counter()
            subprocess.run(
                command,
                input=b"startpos",
                stdout=subprocess.DEVNULL,
                env=os.environ | {"BATCHMATE_CACHE": folder},
                check=True,
            )
            print(f"{label}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
