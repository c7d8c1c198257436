"""A run's validations, as TensorBoard reads them."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from batchmate.training.trainer.history import Row


class EventLog:
    """Keeps one file open, as TensorBoard may read files of the same second in the wrong order."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: SummaryWriter | None = None

    def write(self, row: Row) -> None:
        step = int(row["step"])
        if self._writer is None:
            # A step that is done again after a kill replaces what it wrote before.
            self._writer = SummaryWriter(self._folder, purge_step=step)
        for name in row.keys() - {"step"}:
            self._writer.add_scalar(name, row[name], step)
        self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
