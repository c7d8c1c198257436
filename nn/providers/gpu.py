"""Finds a way to run a network on CUDA or TensorRT that works, stepping down until one does."""

import gc
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.network import Network, cause
from batchmate.nn.providers import cuda
from batchmate.nn.providers.backend import Backend, Report, Runtime
from batchmate.nn.providers.driver import Card
from batchmate.nn.providers.gpu_session import GpuSession, padded_sizes
from batchmate.nn.providers.requirements import ready_cards
from batchmate.nn.providers.self_check import SelfCheck
from batchmate.nn.providers.tensorrt import Engines
from batchmate.nn.session import Session
from batchmate.nn.settings import Settings

BATCHES_IN_FLIGHT = 2
VOLTA = (7, 0)  # Most earlier cards are far slower in fp16 than in fp32.


class BuildError(ModelError):
    """TensorRT could not build an engine. CUDA graphs had no part in that."""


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

    def engines(self, card: Card) -> Engines:
        return Engines(self.network, card, self.precision)

    def built_sizes(self) -> list[int]:
        """The batch sizes that fit the plan and have a TensorRT engine for every card."""
        first, *others = (self.engines(card).batch_sizes() for card in self.cards)
        shared = [size for size in first if all(size in sizes for sizes in others)]
        return [size for size in shared if self.batch_size in (0, size)]

    def session(self, card: Card, engine_folder: Path | None = None) -> GpuSession:
        def open_runtime(size: int) -> Runtime:
            if self.provider == "cuda":
                return cuda.open_runtime(self.network, card, self.precision, self.graphs, size)
            engines = self.engines(card)
            folder = engine_folder or engines.folder(self.batch_size)
            return engines.open_runtime(folder, self.batch_size, graphs=self.graphs)

        sizes = padded_sizes(self.network, self.batch_size)
        prove = partial(self.check.prove, precision=self.precision, sizes=sizes)
        return GpuSession(self.network, card, sizes, open_runtime, prove)

    def sessions(self) -> list[Session]:
        return [self.session(card) for card in self.cards * BATCHES_IN_FLIGHT]


def open_gpu(network: Network, settings: Settings, provider: str, report: Report) -> Backend:
    """A TensorRT engine takes minutes to build, so that is done only if it is asked for by name."""
    cards = ready_cards(provider, settings.devices)
    may_build = settings.provider == "tensorrt"
    plans = _plans(network, cards, settings, provider)
    if provider == "tensorrt":
        built = [plan for plan in plans if plan.built_sizes()]
        plans = built + [plan for plan in plans if may_build and plan not in built]
        if not plans:
            raise ModelError(
                f"it has no engine yet; to build one: {_prepare_command(network, settings)}"
            )
    while True:
        plan, *plans = plans
        try:
            return _fit_in_memory(plan, may_build, report)
        except ModelError as error:
            failure = cause(error, network.path)
            if isinstance(error, BuildError):
                plans = [other for other in plans if other.precision != plan.precision]
        if not plans:
            raise ModelError(failure)
        report(f"{plan} failed, so trying {plans[0]}: {failure}")


def discard_engines(network: Network, settings: Settings) -> None:
    cards = ready_cards("tensorrt", settings.devices)
    for plan in _plans(network, cards, settings, "tensorrt"):
        for batch_size in plan.built_sizes():
            for card in cards:
                plan.engines(card).discard(batch_size)


def _plans(network: Network, cards: list[Card], settings: Settings, provider: str) -> list[Plan]:
    """The fastest first."""
    precisions = [settings.precision]
    if settings.precision == "auto":
        fast_fp16 = all(card.capability >= VOLTA for card in cards)
        precisions = ["fp16", "fp32"] if fast_fp16 else ["fp32"]
    check = SelfCheck(network)
    batch_size = network.fixed_batch_size or settings.batch_size
    return [
        Plan(network, cards, check, provider, precision, graphs, batch_size)
        for precision in precisions
        for graphs in (True, False)
    ]


def _fit_in_memory(plan: Plan, may_build: bool, report: Report) -> Backend:
    plan = replace(plan, batch_size=plan.batch_size or _choose_batch_size(plan))
    while True:
        gc.collect()  # What failed before must give its memory back.
        try:
            return _start(plan, may_build, report)
        except ModelError as error:
            can_shrink = plan.batch_size > 1 and not plan.network.fixed_batch_size
            if not (cuda.is_out_of_memory(error) and can_shrink):
                raise
        plan = replace(plan, batch_size=plan.batch_size // 2)
        report(f"out of GPU memory, so trying a batch size of {plan.batch_size}")


def _choose_batch_size(plan: Plan) -> int:
    if plan.provider == "tensorrt" and (built := plan.built_sizes()):
        return built[0]
    return cuda.best_batch_size(plan.network, plan.cards[0], plan.precision, plan.graphs)


def _start(plan: Plan, may_build: bool, report: Report) -> Backend:
    if plan.provider == "tensorrt" and not plan.built_sizes():
        if not may_build:
            raise BuildError(f"it has no engine for a batch size of {plan.batch_size}")
        report(f"building a TensorRT engine in {plan.precision}, which can take minutes")
        for card in plan.cards:
            _build_engine(plan, card)
    proven = plan.sessions()
    for session in proven:
        session.warm_up()
    # Holding them all at once has shown that they fit. The first caller gets those very sessions.
    spare = [proven]
    sizes = ", ".join(map(str, padded_sizes(plan.network, plan.batch_size)))
    return Backend(
        plan.provider,
        plan.precision,
        plan.batch_size,
        sessions=lambda threads: spare.pop() if spare else plan.sessions(),
        details=(
            f"devices: {', '.join(map(str, plan.cards))}",
            f"padded sizes: {sizes}; CUDA graphs: {'on' if plan.graphs else 'off'}",
        ),
    )


def _build_engine(plan: Plan, card: Card) -> None:
    plain = replace(plan, graphs=False)
    try:
        plan.engines(card).build(
            plan.batch_size, lambda stage: plain.session(card, stage).warm_up()
        )
    except (ModelError, OSError) as error:
        raise BuildError(cause(error, plan.network.path)) from None


def _prepare_command(network: Network, settings: Settings) -> str:
    words = [f'batchmate model prepare "{network.path}"']
    if settings.precision != "auto":
        words.append(f"--precision {settings.precision}")
    if settings.batch_size:
        words.append(f"--batch-size {settings.batch_size}")
    return " ".join([*words, *(f"--device {device}" for device in settings.devices)])
