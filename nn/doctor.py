"""Tries each provider for real."""

import contextlib
import os
import platform
import sys
from dataclasses import dataclass, field, replace
from importlib import metadata

import onnxruntime

from batchmate.common.errors import ModelError
from batchmate.nn.evaluate_games import batch_seconds
from batchmate.nn.families.lc0.random_network import random_network
from batchmate.nn.network import Network, cause, load_network
from batchmate.nn.providers.backend import Report
from batchmate.nn.providers.choice import GPU_PROVIDERS, open_backend
from batchmate.nn.providers.gpu_session import padded_sizes
from batchmate.nn.providers.nvidia import driver, libraries
from batchmate.nn.providers.nvidia.requirements import NotInstalledError, install_command
from batchmate.nn.settings import Settings, check_settings

TRIAL_SECONDS = 0.2
PACKAGE_PREFIXES = ("onnxruntime", "nvidia", "tensorrt")


@dataclass(frozen=True)
class Finding:
    works: bool
    precision: str | None = None
    positions_per_second: dict[int, int] = field(default_factory=dict)  # by batch size
    error: str | None = None
    install: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    model: str
    providers: dict[str, Finding]
    versions: dict[str, str]
    cards: list[str]
    libraries: list[str]


def diagnose(
    model: str | os.PathLike[str] | None, precision: str, batch_size: int, report: Report
) -> Diagnosis:
    """With no model it makes one, because the built-in network would not reach a GPU."""
    settings = check_settings("auto", precision, batch_size, ())
    network = random_network() if model is None else load_network(model, batch_size)
    providers = {
        provider: _try_provider(network, replace(settings, provider=provider), report)
        for provider in (*GPU_PROVIDERS, "cpu")
    }
    return Diagnosis(
        str(network.path), providers, _versions(), _cards(), libraries.loaded_libraries()
    )


def _try_provider(network: Network, settings: Settings, report: Report) -> Finding:
    try:
        backend = open_backend(network, settings, report)
        session = backend.sessions(1)[0]
        session.warm_up()
        sizes = padded_sizes(network, backend.batch_size)
        if settings.provider == "cpu" and not network.fixed_batch_size:
            sizes = sorted({1, *sizes})
        rates = {size: round(size / batch_seconds(session, size, TRIAL_SECONDS)) for size in sizes}
    except NotInstalledError as error:
        return Finding(works=False, error=error.lack, install=error.command)
    except ModelError as error:
        install = _install_without_a_card(settings.provider)
        return Finding(works=False, error=cause(error, network.path), install=install)
    return Finding(works=True, precision=backend.modes[-1].precision, positions_per_second=rates)


def _install_without_a_card(provider: str) -> str | None:
    """What would still be missing once a driver finds one."""
    if provider == "cpu" or sys.platform == "darwin" or _cards():
        return None
    if cuda := libraries.cuda_major():
        with contextlib.suppress(ModelError):
            libraries.load_libraries(provider, cuda)
            return None
    return install_command(provider, [])


def _versions() -> dict[str, str]:
    versions = {
        "system": platform.platform(),
        "python": platform.python_version(),
        "ONNX Runtime": onnxruntime.__version__,
        "CUDA that it is built for": str(libraries.cuda_major() or "none"),
    }
    with contextlib.suppress(ModelError):
        versions["CUDA that the driver runs"] = "{}.{}".format(*driver.cuda_version())
    packages = {
        package.name: package.version for package in metadata.distributions() if package.name
    }
    return versions | {
        name: packages[name] for name in sorted(packages) if name.startswith(PACKAGE_PREFIXES)
    }


def _cards() -> list[str]:
    try:
        cards = driver.all_cards()
    except ModelError:
        return []
    return ["{}, compute capability {}.{}".format(card, *card.capability) for card in cards]
