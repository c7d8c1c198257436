import json

import pytest


@pytest.fixture(scope="session")
def samples(shared):
    return shared / "binpack"


@pytest.fixture(scope="session")
def expected(samples):
    """What Stockfish's own tools make of the samples."""
    return json.loads((samples / "expected.json").read_text())
