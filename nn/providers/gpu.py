"""Finds a way to run a network on CUDA or TensorRT that works, stepping down until one does."""

import gc
from dataclasses import replace
from itertools import product
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.model_file import content_of
from batchmate.nn.network import Network, cause
from batchmate.nn.providers.backend import Backend, Report
from batchmate.nn.providers.gpu_session import GpuSession
from batchmate.nn.providers.nvidia import cuda
from batchmate.nn.providers.nvidia.driver import Card
from batchmate.nn.providers.nvidia.requirements import ready_cards
from batchmate.nn.providers.plan import Plan, SteppingSession
from batchmate.nn.providers.self_check import SelfCheck
from batchmate.nn.settings import Settings

BATCHES_IN_FLIGHT = 2
MAX_FAILED_BUILDS = 2  # Each takes minutes.
VOLTA = (7, 0)  # Most earlier cards are far slower in fp16 than in fp32.


class BuildError(ModelError):
    """TensorRT could not build an engine. CUDA graphs had no part in that."""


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
        # Each runtime keeps hold of the bytes that it is given, so all get the same ones.
        in_memory = replace(network, source=content_of(network.source))
        plans = [replace(plan, network=in_memory) for plan in plans]
    while True:
        plan, *plans = plans
        try:
            return _fit_in_memory(plan, _fallbacks(plan, plans, settings), may_build, report)
        except ModelError as error:
            failure = cause(error, network.path)
            if isinstance(error, BuildError):
                plans = [other for other in plans if other.precision != plan.precision]
            if provider == "tensorrt" and cuda.is_out_of_memory(failure):
                # A build in fp32 would take minutes, and need more memory still.
                plans = [other for other in plans if other.built_sizes()]
        if not plans:
            raise ModelError(failure)
        report(f"{plan} failed, so trying {plans[0]}: {failure}")


def discard_prepared(network: Network, settings: Settings) -> None:
    """Drop the measured batch size and, unless CUDA is asked for, the TensorRT engines."""
    if settings.provider == "cpu":
        return
    provider = "cuda" if settings.provider == "cuda" else "tensorrt"
    cards = ready_cards(provider, settings.devices)
    for plan in _plans(network, cards, settings, provider):
        for card in cards:
            cuda.forget_batch_size(network, card, plan.precision, plan.graphs)
        if provider == "tensorrt":
            for batch_size, card in product(plan.built_sizes(), cards):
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


def _fallbacks(plan: Plan, later: list[Plan], settings: Settings) -> list[Plan]:
    """What a session may step down to on its own thread."""
    fallbacks = [other for other in later if not other.graphs]
    if plan.provider == "tensorrt" and settings.provider == "auto":
        on_cuda = _plans(plan.network, plan.cards, settings, "cuda")
        fallbacks += [other for other in on_cuda if not other.graphs]
    return fallbacks


def _fit_in_memory(plan: Plan, fallbacks: list[Plan], may_build: bool, report: Report) -> Backend:
    plan = replace(plan, batch_size=plan.batch_size or _choose_batch_size(plan))
    failed_builds = 0
    while True:
        gc.collect()  # What failed before must give its memory back.
        try:
            return _start(plan, fallbacks, may_build, report)
        except ModelError as error:
            failed_builds += isinstance(error, BuildError)
            may_retry = plan.can_shrink() and failed_builds < MAX_FAILED_BUILDS
            if not (cuda.is_out_of_memory(cause(error, plan.network.path)) and may_retry):
                raise
        plan = replace(plan, batch_size=plan.batch_size // 2)
        report(f"out of GPU memory, so trying a batch size of {plan.batch_size}")


def _choose_batch_size(plan: Plan) -> int:
    if plan.provider == "tensorrt" and (built := plan.built_sizes()):
        return built[0]
    return cuda.best_batch_size(plan.network, plan.cards[0], plan.precision, plan.graphs)


def _start(plan: Plan, fallbacks: list[Plan], may_build: bool, report: Report) -> Backend:
    if plan.provider == "tensorrt" and not plan.built_sizes():
        if not may_build:
            raise BuildError(f"it has no engine for a batch size of {plan.batch_size}")
        report(f"building a TensorRT engine in {plan.precision}, which can take minutes")
        for card in plan.cards:
            _build_engine(plan, card)

    modes = [plan.mode]

    def open_sessions() -> list[SteppingSession]:
        cards = plan.cards * BATCHES_IN_FLIGHT
        return [SteppingSession(plan, card, fallbacks, report, modes.append) for card in cards]

    proven = open_sessions()
    for session in proven:
        session.try_plan()
    # Holding them all at once has shown that they fit. The first caller gets those very sessions.
    spare = [proven]
    return Backend(
        modes,
        plan.batch_size,
        sessions=lambda threads: list(spare.pop() if spare else open_sessions()),
    )


def _build_engine(plan: Plan, card: Card) -> None:
    def run(stage: Path) -> None:
        GpuSession(plan.network, card, replace(plan, graphs=False).recipe(card, stage)).warm_up()

    try:
        plan.engines(card).build(plan.batch_size, run)
    except (ModelError, OSError) as error:
        raise BuildError(cause(error, plan.network.path)) from None


def _prepare_command(network: Network, settings: Settings) -> str:
    words = [f'batchmate model prepare "{network.path}"']
    if settings.precision != "auto":
        words.append(f"--precision {settings.precision}")
    if settings.batch_size:
        words.append(f"--batch-size {settings.batch_size}")
    return " ".join([*words, *(f"--device {device}" for device in settings.devices)])
