"""Fixtures for the outside truth that tests rely on: reference data and Stockfish."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import batchmate  # noqa: F401  Turns ONNX Runtime's telemetry off before any test imports it.

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
BATCHMATE = [sys.executable, "-m", "batchmate"]


def missing(reason):
    if os.environ.get("BATCHMATE_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        missing("the reference data is not at ../shared/data")
    return folder


@pytest.fixture(scope="session")
def stockfish():
    search_path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/games"])
    return shutil.which("stockfish", path=search_path) or missing("Stockfish is not installed")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BATCHMATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with Ctrl-C ignored, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def cli():
    """Runs `batchmate` as a user would, and returns the finished process."""

    def run(*arguments, **options):
        command = [*BATCHMATE, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run
