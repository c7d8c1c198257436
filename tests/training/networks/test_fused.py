"""The CPU's kernels take the steps that plain PyTorch takes, which is what CUDA runs."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from batchmate.training.networks.fused.kernels import BEST_LEVEL, SEGMENT_SIZE, Kernels
from batchmate.training.networks.fused.step import FusedStep
from batchmate.training.networks.native import SUMMARY_WIDTH, NativeNetwork
from batchmate.training.trainer.objective import DRAW_WEIGHT, measure, value_target

BLEND, POLICY_WEIGHT = 0.8, 0.3


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def random_sample(network, size, *, visits):
    def rows(table, length):
        return torch.randint(len(table.own), (size, length), dtype=torch.int32)

    counts = torch.randint(1, 20, (size,), dtype=torch.int32)
    sample = {
        "pieces": rows(network.pieces, 12) // 7 * 7,
        "present": (torch.arange(12) < torch.randint(2, 13, (size, 1, 1))).byte(),
        "summary": torch.rand(size, SUMMARY_WIDTH),
        "moves": rows(network.moves, 24),
        "tactics": rows(network.tactics, 24),
        "counts": counts,
        "best": (torch.rand(size) * counts).long(),
        "expected": torch.rand(size),
        "result": torch.tensor([-1, 0, 1, torch.nan])[torch.randint(4, (size,))],
    }
    if visits:
        shares = torch.rand(size, 19) * (torch.arange(19) < counts[:, None])
        sample["policy"] = shares / shares.sum(1, keepdim=True)
    return sample | {"target": value_target(sample, BLEND)}


def random_network(width, hidden):
    network = NativeNetwork(width, hidden)
    for table in (network.pieces, network.moves, network.tactics):
        torch.nn.init.normal_(table.own, std=0.3)  # Some sums are clipped at either end.
    # The kernels round to bfloat16, which would tip units that are near 0 on or off.
    for layer, distance in ((network.from_summary, 2), (network.value, 4)):
        layer.bias.data = torch.randn_like(layer.bias).sign() * distance
    return network


def new_optimiser(network):
    # A large epsilon keeps the steps in proportion to the gradients, rounding errors included.
    return torch.optim.AdamW(network.parameter_groups(0.01, 0.1), eps=1e-4)


def assert_near(ours, theirs):
    assert theirs.any()
    assert (ours - theirs).norm() < 0.02 * theirs.norm()


def check_against_pytorch(network, sample, kernels):
    plain, before = copy.deepcopy(network), copy.deepcopy(network)
    optimiser, plain_optimiser = new_optimiser(network), new_optimiser(plain)
    step = FusedStep(network, optimiser, kernels)
    for _ in range(2):
        loss = step(sample, draw_weight=DRAW_WEIGHT, policy_weight=POLICY_WEIGHT)
        expected = measure(*plain(sample), sample, blend=BLEND, policy_weight=POLICY_WEIGHT).loss
        expected.backward()
        assert loss == pytest.approx(expected.item(), rel=1e-3)
        for each in (optimiser, plain_optimiser):
            each.step()
            each.zero_grad()
    step.write_back()
    seen = sample["pieces"][sample["present"][:, 0] > 0].unique()
    versions = (each.parameters() for each in (network, plain, before))
    for ours, theirs, old in zip(*versions, strict=True):
        rows = seen if ours is network.pieces.own else slice(None)
        assert_near((ours - old)[rows], (theirs - old)[rows])
        for name in ("step", "exp_avg", "exp_avg_sq"):
            assert_near(optimiser.state[ours][name], plain_optimiser.state[theirs][name])
    assert torch.equal(network.pieces.own[1::7], before.pieces.own[1::7])


@pytest.mark.parametrize("level", range(BEST_LEVEL + 1))
@pytest.mark.parametrize(("width", "hidden", "visits"), [(64, 32, False), (128, 96, True)])
def test_each_kind_of_vector(level, width, hidden, visits):
    network = random_network(width, hidden)
    check_against_pytorch(network, random_sample(network, 301, visits=visits), Kernels(level))


def test_a_large_batch_on_three_threads():
    torch.set_num_threads(3)
    network = random_network(320, 32)
    sample = random_sample(network, SEGMENT_SIZE + 1001, visits=False)
    check_against_pytorch(network, sample, Kernels())


def test_two_workers_take_the_step_of_one(monkeypatch):
    barrier, offered = threading.Barrier(2, timeout=60), {}

    def all_reduce(tensor):
        offered[threading.get_ident()] = tensor.clone()
        barrier.wait()
        tensor.copy_(sum(offered.values()))
        barrier.wait()

    def averages_after(part, in_group=True):
        own = copy.deepcopy(network)
        optimiser = new_optimiser(own)
        step = FusedStep(own, optimiser, Kernels(), in_group)
        step({name: each[part] for name, each in sample.items()}, draw_weight=1, policy_weight=1)
        optimiser.step()
        step.write_back()
        return [optimiser.state[weights]["exp_avg"] for weights in own.parameters()]

    monkeypatch.setattr(torch.distributed, "all_reduce", all_reduce)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    torch.set_num_threads(1)
    network = random_network(128, 32)
    sample = random_sample(network, 256, visits=False)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(averages_after, [slice(128), slice(128, None)])
    for ours, theirs, alone in zip(first, second, averages_after(slice(None), False), strict=True):
        assert torch.equal(ours, theirs)
        assert_near(ours, alone)
