import pytest

from tests.nn.fake_gpu import FakeGpu


@pytest.fixture(scope="session")
def networks(shared):
    return shared / "networks"


@pytest.fixture(scope="session")
def tiny(networks):
    return networks / "tinygyal-8.pb"


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHMATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def gpu(monkeypatch, empty_cache):
    return FakeGpu(monkeypatch)
