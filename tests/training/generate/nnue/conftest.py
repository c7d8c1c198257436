import subprocess

import pytest

from batchmate.training.generate.nnue.file import read_weights
from batchmate.training.generate.nnue.network import Nnue
from tests.conftest import missing


def tell(stockfish, commands, folder=None):
    text = "\n".join([*commands, "quit\n"])
    return subprocess.run(stockfish, input=text, capture_output=True, text=True, cwd=folder).stdout


@pytest.fixture(scope="package")
def nnue(stockfish, tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    if not tell(stockfish, ["export_net Teacher.NNUE"], folder).startswith("Stockfish 15.1"):
        missing("this Stockfish is not 15.1")
    return folder / "Teacher.NNUE"


@pytest.fixture(scope="package")
def network(nnue):
    return Nnue(read_weights(nnue))
