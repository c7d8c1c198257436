"""`batchmate eval` and `batchmate model`."""

import json
import shutil

import onnx
import pytest

from batchmate import Evaluator
from tests.nn.families.reference import TOLERANCE, assert_matches, board_of, cases

AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"


@pytest.mark.parametrize("chess960", [False, True])
def test_eval_matches_lc0(cli, networks, chess960):
    expected = [case for case in cases(networks, "maia-1900.pb.gz") if case["chess960"] == chess960]
    text = "".join(f"{case['fen']} moves {' '.join(case['moves'])}\n" for case in expected)
    flags = ["--model", networks / "maia-1900.pb.gz", "--provider", "cpu", "--json"]
    done = cli("eval", "-", *flags, *["--chess960"] * chess960, input=text, check=True)
    for case, line in zip(expected, done.stdout.splitlines(), strict=True):
        record = json.loads(line)
        assert record["fen"].split()[:2] == board_of(case).fen().split()[:2]
        assert record["policy"] == pytest.approx(case["policy"], abs=TOLERANCE)
        win, draw, loss = record["wdl"]
        wanted = pytest.approx([case["q"], case["q"], case["d"]], abs=TOLERANCE)
        assert [record["q"], win - loss, draw] == wanted


def test_eval_as_text_and_its_errors(cli, tiny, tmp_path):
    (tmp_path / "list").write_text(AFTER_E4)
    done = cli("eval", tmp_path / "list", "--model", tiny, check=True)
    assert done.stdout.startswith(f"{AFTER_E4} | q ")
    done = cli("eval", tmp_path / "list", "--model", tmp_path / "list")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"batchmate: {tmp_path / 'list'}: not an ONNX or Lc0 network file\n"
    (tmp_path / "list").write_text("\n")
    assert "holds no position" in cli("eval", tmp_path / "list").stderr


def test_info(cli, networks):
    path = networks / "synthetic/random-se-attnpolicy-in4.pb.gz"
    facts = json.loads(cli("model", "info", path, "--json", check=True).stdout)
    assert (facts["family"], facts["inputs"][0]["shape"]) == ("lc0", ["N", 112, 8, 8])
    assert facts["auxiliary_outputs"] == ["/output/wdl", "/output/mlh"]
    assert "lc0.input_format: 4" in cli("model", "info", "--model", path, check=True).stdout


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", TOLERANCE), ("fp16", 0.02)])
def test_convert_writes_standard_onnx(cli, networks, tmp_path, precision, tolerance):
    path, output = networks / "synthetic/random-se-attnpolicy-in4.pb.gz", tmp_path / "net.onnx"
    cli("model", "convert", path, output, "--precision", precision, check=True)
    onnx.checker.check_model(output, full_check=True)
    assert_matches(Evaluator(output, provider="cpu"), cases(path.parent, path.name), tolerance)


def test_convert_overwrites_nothing(cli, tiny, tmp_path):
    source, other = shutil.copy(tiny, tmp_path / "net.pb"), tmp_path / "other"
    other.write_text("mine")
    assert "is an input" in cli("model", "convert", source, source, "--force").stderr
    assert "--force" in cli("model", "convert", source, other).stderr
    assert (source.read_bytes(), other.read_text()) == (tiny.read_bytes(), "mine")


def test_prepare_fills_the_cache(cli, tiny, empty_cache):
    done = cli("model", "prepare", tiny, "--provider", "cpu", "--json", check=True)
    assert json.loads(done.stdout)["provider"] == "cpu"
    assert len(list(empty_cache.rglob("*.onnx"))) == 1
