"""The workers that train one network together. On one machine the group is one worker."""

from typing import TypeVar

from torch import distributed, nn

Value = TypeVar("Value")


class WorkerGroup:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        """With more than one, PyTorch's process group must be ready."""
        self.rank, self.size = rank, size

    @property
    def leads(self) -> bool:
        """The leader alone validates, and writes files."""
        return self.rank == 0

    def share_of(self, positions: int) -> int:
        return (positions + self.rank) // self.size

    def synchronised(self, network: nn.Module) -> nn.Module:
        """The network, such that a backward pass leaves the whole group's mean gradient."""
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank. All must call it."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values


ALONE = WorkerGroup()
