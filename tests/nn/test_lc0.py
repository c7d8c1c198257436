import pytest

from batchmate import Evaluator
from tests.nn.reference import assert_matches, cases

REAL = ["maia-1900.pb.gz", "badgyal-3.pb.gz", "meangirl-8.pb.gz", "tinygyal-8.pb"]
SYNTHETIC = [
    "random-classical.pb.gz",
    "random-se-attnpolicy-in1.pb.gz",
    "random-se-attnpolicy-in2.pb.gz",
    "random-se-attnpolicy-in4.pb.gz",
    "random-attnbody-map.pb.gz",
    "random-attnbody-dense.pb.gz",
]


@pytest.mark.parametrize("name", [*REAL, *(f"synthetic/{name}" for name in SYNTHETIC)])
def test_outputs_match_lc0(shared, name):
    path = shared / "networks" / name
    with Evaluator(path, provider="cpu") as evaluator:
        assert_matches(evaluator, cases(path.parent, path.name))


def test_leela2onnx_file_matches_lc0(shared):
    with Evaluator(shared / "networks/meangirl-8.onnx", provider="cpu") as evaluator:
        assert_matches(evaluator, cases(shared / "networks", "meangirl-8.pb.gz"))
