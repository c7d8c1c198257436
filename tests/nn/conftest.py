import pytest

from batchmate.nn.families.lc0.random_network import random_weights_file
from tests.nn.providers.fake_gpu import FakeGpu


@pytest.fixture(scope="session")
def networks(shared):
    return shared / "networks"


@pytest.fixture(scope="session")
def tiny(networks):
    return networks / "tinygyal-8.pb"


@pytest.fixture(scope="session")
def net(tmp_path_factory):
    """For tests that need no recorded outputs, so that they run without the reference data."""
    path = tmp_path_factory.mktemp("networks") / "random.pb"
    path.write_bytes(random_weights_file(1, 8))
    return path


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHMATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def gpu(monkeypatch, empty_cache):
    return FakeGpu(monkeypatch)
