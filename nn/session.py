"""A session runs one batch, again and again, for one thread."""

from abc import ABC, abstractmethod

from batchmate.nn.encoding.batch import Batch


class Session(ABC):
    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    @abstractmethod
    def warm_up(self) -> None:
        """Call once, on the thread that will call `run`. It leaves the batch empty."""

    @abstractmethod
    def run(self) -> None:
        """Evaluate the batch's filled slots, without the GIL. Raises ModelError."""
