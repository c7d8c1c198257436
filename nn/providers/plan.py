"""One way to run a network on the cards, and a session that can change to another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Mode, Report, Runtime
from batchmate.nn.providers.gpu_session import GpuSession, Recipe, StallError, padded_sizes
from batchmate.nn.providers.nvidia import cuda
from batchmate.nn.providers.nvidia.driver import Card
from batchmate.nn.providers.nvidia.tensorrt import Engines
from batchmate.nn.providers.self_check import SelfCheck


@dataclass(frozen=True)
class Plan:
    network: Network
    cards: list[Card]
    check: SelfCheck
    provider: str
    precision: str
    graphs: bool
    batch_size: int  # 0 until it is chosen

    def __str__(self) -> str:
        return f"{self.provider} in {self.precision} with{'' if self.graphs else 'out'} CUDA graphs"

    @property
    def mode(self) -> Mode:
        sizes = ", ".join(map(str, padded_sizes(self.network, self.batch_size)))
        details = (
            f"devices: {', '.join(map(str, self.cards))}",
            f"padded sizes: {sizes}; CUDA graphs: {'on' if self.graphs else 'off'}",
        )
        return Mode(self.provider, self.precision, details)

    def engines(self, card: Card) -> Engines:
        return Engines(self.network, card, self.precision)

    def built_sizes(self) -> list[int]:
        """The batch sizes that fit the plan and have a TensorRT engine for every card."""
        first, *others = (self.engines(card).batch_sizes() for card in self.cards)
        shared = [size for size in first if all(size in sizes for sizes in others)]
        return [size for size in shared if self.batch_size in (0, size)]

    def can_shrink(self) -> bool:
        return self.batch_size > 1 and not self.network.fixed_batch_size

    def recipe(self, card: Card, engine_folder: Path | None = None) -> Recipe:
        def open_runtime(size: int) -> Runtime:
            if self.provider == "cuda":
                return cuda.open_runtime(self.network, card, self.precision, self.graphs, size)
            engines = self.engines(card)
            folder = engine_folder or engines.whole_folder(self.batch_size)
            return engines.open_runtime(folder, self.batch_size, graphs=self.graphs)

        sizes = padded_sizes(self.network, self.batch_size)
        prove = partial(self.check.prove, precision=self.precision, sizes=sizes)
        return Recipe(sizes, open_runtime, prove)


class SteppingSession(GpuSession):
    """Steps down by itself if its warm-up fails.

    CUDA graphs and the handles of cuBLAS and cuDNN belong to a thread. So a plan that worked at
    start-up can still fail on the thread that serves, which needs a set of its own.
    """

    def __init__(
        self,
        plan: Plan,
        card: Card,
        fallbacks: Sequence[Plan],
        report: Report,
        on_new_mode: Callable[[Mode], None],
    ) -> None:
        super().__init__(plan.network, card, plan.recipe(card))
        self._plan, self._card, self._report, self._on_new_mode = plan, card, report, on_new_mode
        sized = (replace(other, batch_size=plan.batch_size) for other in fallbacks)
        self._fallbacks = [each for each in sized if each.provider == "cuda" or each.built_sizes()]

    def try_plan(self) -> None:
        """Warm up, with no stepping down."""
        super().warm_up()

    def warm_up(self) -> None:
        has_stepped = False
        while True:
            try:
                if has_stepped:
                    self.reopen(self._plan.recipe(self._card))
                self.try_plan()
                break
            except StallError:
                raise
            except ModelError as error:
                failure = cause(error, self._network.path)
            self._step_down(failure)
            has_stepped = True
        if has_stepped:
            self._on_new_mode(self._plan.mode)

    def _step_down(self, failure: str) -> None:
        """Graphs go before the batch shrinks, as they are what this thread has added."""
        plan, where = self._plan, f"a session on device {self._card.index}"
        # A smaller batch would need a new TensorRT engine, and nothing is built here.
        may_shrink = plan.provider == "cuda" and not plan.graphs and plan.can_shrink()
        if may_shrink and cuda.is_out_of_memory(failure):
            self._plan = replace(plan, batch_size=plan.batch_size // 2)
            self._report(f"{where} is out of memory, so trying {self._plan.batch_size} at a time")
        elif self._fallbacks:
            self._plan = self._fallbacks.pop(0)
            self._report(f"{plan} failed for {where}, so trying {self._plan}: {failure}")
        else:
            raise ModelError(f"{self._network.path}: {failure}")
