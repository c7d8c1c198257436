"""A small PyTorch network learns from a binpack, plays itself, and meets the built-in network.

python examples/learn.py DATA.binpack FOLDER
"""

import argparse
import shlex
import subprocess
import sys
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn

import batchmate
from batchmate import Positions
from batchmate.data import DataSet, Examples, Reader


class Perceptron(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Flatten(), nn.Linear(12 * 64, width), nn.ReLU())
        self.value = nn.Linear(width, 1)
        self.policy = nn.Linear(width, Positions.MOVE_COUNT)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(planes[:, :12].float())
        return self.value(hidden).tanh().squeeze(1), self.policy(hidden)


def loss_of(network: Perceptron, examples: Examples) -> Tensor:
    values, logits = network(torch.from_numpy(examples.planes))
    moves = torch.from_numpy(examples.moves)
    legal = logits.gather(1, moves.clamp(min=0)).masked_fill(moves < 0, -1e9)
    value_loss = nn.functional.mse_loss(values, torch.from_numpy(examples.values))
    return 10 * value_loss + nn.functional.cross_entropy(legal, torch.from_numpy(examples.policy))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("folder", type=Path)
parser.add_argument("--unit", type=float, default=208, help="of the data's scores, to a pawn")
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--games", type=int, default=20)
parser.add_argument("--nodes", type=int, default=200)
options = parser.parse_args()

network = Perceptron()
optimiser = torch.optim.AdamW(network.parameters(), 3e-3)
data = DataSet(options.data, unit=options.unit)
reader = Reader(data, batch_size=256, cycle=True, visits=True, transform=Examples)
for step, examples in enumerate(islice(reader, options.steps), 1):
    loss = loss_of(network, examples)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step == 1 or step % max(options.steps // 10, 1) == 0:
        print(f"step {step}: loss {loss.item():.3f}", flush=True)

options.folder.mkdir(parents=True, exist_ok=True)
model = options.folder / "mine.onnx"
batchmate.export(network, model)

settings = {"games": options.games, "nodes": options.nodes}
figures = batchmate.selfplay(options.folder / "games", model=model, force=True, **settings)
print(f"self-play: {figures['games']} games, {figures['positions']} positions", flush=True)

command = [sys.executable, "-m", "batchmate"]
engines = [shlex.join([*command, "--model", str(model)]), shlex.join(command)]
flags = [f"--{name}={value}" for name, value in settings.items()]
subprocess.run(
    [*command, "match", *engines, "--name1=mine", "--name2=built-in", *flags], check=True
)
