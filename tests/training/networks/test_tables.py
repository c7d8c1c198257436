import torch

from batchmate.training.networks.tables import FactorisedTable


def test_unfolding_keeps_the_table_and_finds_its_shared_rows():
    torch.manual_seed(0)
    table = FactorisedTable([[torch.randint(4, (90, 2)), torch.randint(3, (90, 1))]], 4)
    with torch.no_grad():
        table.shared.normal_()
        before = table()
        table.own.copy_(before)
        table.shared.zero_()
    table.unfold()
    torch.testing.assert_close(table(), before)
    assert table.own.abs().max() < 0.1
