import torch

from batchmate.training.networks.dormant import restart_dormant_units
from batchmate.training.networks.native import NativeNetwork
from batchmate.training.networks.tables import rounded, trunk
from tests.training.networks.test_fused import random_sample


def active_shares(network, sample):
    units = trunk(rounded(network.pieces()), sample["pieces"], sample["present"][:, 0])
    hidden = (network.from_trunk(units) + network.from_summary(sample["summary"])).relu()
    return [(layer > 0).float().mean(0) for layer in (units, hidden, network.value(hidden))]


@torch.no_grad()
def test_dormant_units_wake_and_the_answers_stay():
    torch.manual_seed(0)
    network = NativeNetwork(32, 16)
    network.from_summary.bias += 1
    network.value.bias += 1
    network.pieces.own[:, 3] = network.from_summary.bias[5] = network.value.bias[7] = -100
    sample = random_sample(network, 500, visits=False)
    trunk_units, hidden, value = active_shares(network, sample)
    assert trunk_units[3] == hidden[5] == value[7] == 0
    before = network(sample)

    restart_dormant_units(network, sample)

    trunk_units, hidden, value = active_shares(network, sample)
    assert min(trunk_units[3], hidden[5], value[7]) > 0.1
    torch.testing.assert_close(network(sample), before)
