"""The CPU's kernels give what plain PyTorch gives, which is what CUDA runs."""

import pytest
import torch

from batchmate.training.networks import tables


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def weights(*shape):
    return torch.randn(*shape, requires_grad=True)


def rows(limit, *shape):
    return torch.randint(limit, shape, dtype=torch.int32)


def assert_alike(kernel, plain, *arguments):
    first = arguments[0]
    tensors = first.parameters() if isinstance(first, torch.nn.Module) else arguments
    leaves = [each for each in tensors if each.requires_grad]
    fast, slow = kernel(*arguments), plain(*arguments)
    torch.testing.assert_close(fast, slow)
    downstream = torch.randn_like(slow)
    expected = torch.autograd.grad(slow, leaves, downstream)
    assert all(grad.any() for grad in expected)
    torch.testing.assert_close(
        torch.autograd.grad(fast, leaves, downstream), expected, atol=1e-4, rtol=0
    )


def random_table(width, spread):
    table = tables.FactorisedTable([rows(4, 90, 2), rows(3, 90, 1)], width)
    for parameter in table.parameters():
        torch.nn.init.normal_(parameter, std=spread)
    return table


def test_fold():
    table = random_table(5, 1)
    assert_alike(lambda *_: table(), tables.plain_fold, table.own, table.shared, table.factors)


@pytest.mark.parametrize(("width", "spread"), [(8, 0.1), (72, 0.2), (256, 2.0)])
def test_trunk(width, spread):
    arguments = (random_table(width, spread), rows(90, 40, 32), rows(2, 40, 32).byte())
    assert_alike(tables.trunk, tables.plain_trunk, *arguments)


@pytest.mark.parametrize("width", [8, 24, 32])
def test_move_logits(width):
    floats = (weights(40, width), weights(70, width), weights(20))
    lists = (rows(70, 40, 16), rows(20, 40, 16), rows(16, 40) + 1)
    assert_alike(tables.move_logits, tables.plain_move_logits, *floats, *lists)


def test_unfolding_keeps_the_table_and_finds_its_shared_rows():
    table = random_table(4, 1)
    with torch.no_grad():
        table.own.zero_()
        before = table()
        table.own.copy_(before)
        table.shared.zero_()
    table.unfold()
    torch.testing.assert_close(table(), before)
    assert table.own.abs().max() < 0.1
