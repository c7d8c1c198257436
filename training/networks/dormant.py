"""Gives a native network's dormant units a fresh start, before a long stage of training.

A unit that is almost never above zero gets almost no gradient, so training does not bring it back.
See Sokar and others, "The Dormant Neuron Phenomenon in Deep Reinforcement Learning".
"""

import torch
from torch import Tensor, nn

from batchmate.training.networks.architecture import Tensors
from batchmate.training.networks.native import NativeNetwork, draw_piece_rows
from batchmate.training.networks.tables import rounded, trunk

DORMANT_SHARE = 0.005  # of the positions, in which such a unit is above zero


@torch.no_grad()
def restart_dormant_units(network: NativeNetwork, sample: Tensors) -> None:
    """Each gets new inputs and no outputs. So `sample` must have every kind of position."""
    units = trunk(rounded(network.pieces()), sample["pieces"], sample["present"][:, 0])
    dormant = _dormant(units)
    network.pieces.own[:, dormant] = 0
    network.pieces.shared[:, dormant] = draw_piece_rows(network.pieces)[:, dormant]
    network.from_trunk.weight[:, dormant] = 0

    def hidden_sums() -> Tensor:
        sums: Tensor = network.from_trunk(units) + network.from_summary(sample["summary"])
        return sums

    living, dormant = ~dormant, _dormant(hidden_sums())
    _redraw(network.from_summary, dormant)
    _redraw(network.from_trunk, dormant)
    network.from_trunk.weight.mul_(living)
    network.from_summary.bias[dormant] -= hidden_sums().median(0).values[dormant]
    network.query.weight[:, dormant] = network.value.weight[:, dormant] = 0

    hidden = hidden_sums().relu()
    dormant = _dormant(network.value(hidden))
    _redraw(network.value, dormant)
    network.value.bias[dormant] -= network.value(hidden).median(0).values[dormant]
    network.wdl.weight[:, dormant] = 0


def _dormant(outputs: Tensor) -> Tensor:
    return (outputs > 0).float().mean(0) < DORMANT_SHARE


def _redraw(layer: nn.Linear, units: Tensor) -> None:
    layer.weight[units] = nn.Linear(layer.in_features, layer.out_features).weight[units]
