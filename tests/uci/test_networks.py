"""Loading networks under UCI, and what the process may print or import."""

import shutil
import subprocess
import sys

import pytest

from tests.uci.client import Client, best, last_infos, notices

NOISY_LIBRARY = """
import os
from batchmate.engine import fail_safe
from batchmate.__main__ import main
prepare = fail_safe.Service.prepare
noisy = lambda self: (print("a", flush=True), os.write(1, b"b\\n"), prepare(self))
fail_safe.Service.prepare = noisy
main()
"""


def test_isready_describes_the_network_once(shared, tmp_path):
    model = shutil.copy(shared / "networks" / "maia-1900.pb.gz", tmp_path / "réseau 1.pb.gz")
    with Client("--provider=cpu") as client:
        text = "\n".join(notices(client.ready(f"setoption name WeightsFile value {model}")))
        for fact in (str(model), "112, 8, 8", "1858", "auxiliary", "cpu", "fp32"):
            assert fact in text
        assert not client.ready(f"setoption name WeightsFile value {model}")


@pytest.mark.parametrize("content", [None, b"", b"\x1f\x8b\x08\x00cut short", b"plain text"])
def test_a_bad_file_is_named_and_the_old_network_stays(shared, tmp_path, content):
    bad = tmp_path / "bad.pb.gz"
    if content is not None:
        bad.write_bytes(content)
    with Client("--model", shared / "networks" / "tinygyal-8.pb") as client:
        before = last_infos(client.go("startpos", "nodes 50"))[0]
        (notice,) = notices(client.ready(f"setoption name WeightsFile value {bad}", "ucinewgame"))
        assert str(bad) in notice
        after = last_infos(client.go("startpos", "nodes 50"))[0]
        assert (after["pv"], after["cp"]) == (before["pv"], before["cp"])


def test_a_bad_first_choice_falls_back_aloud(shared):
    model = shared / "networks" / "tinygyal-8.pb"
    with Client("--model", model) as client:
        error, *loaded = notices(client.ready("setoption name WeightsFile value gone.onnx"))
        assert "gone.onnx" in error
        assert str(model) in " ".join(loaded)
    with Client("--model", "gone.onnx") as client:
        error, *loaded = notices(client.ready())
        assert "gone.onnx" in error
        assert "default.onnx" in " ".join(loaded)
        assert best(client.go("startpos", "nodes 1")) != "(none)"


def test_what_a_library_prints_goes_to_stderr():
    with Client(command=[sys.executable, "-c", NOISY_LIBRARY]) as client:
        assert all(line.startswith("info string") for line in client.ready())
        client.send("quit")
        assert client.process.stderr.read().split() == [b"a", b"b"]


def test_uciok_needs_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "batchmate"]
    result = subprocess.run(command, input="uci\n", capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.stdout.endswith("uciok\n")
    assert "batchmate.uci.protocol" in imported
    assert not imported & {"numpy", "onnxruntime", "onnx", "chess", "typer", "rich", "platformdirs"}


def test_flags_are_listed_as_the_defaults_and_the_talk_is_logged(tmp_path):
    with Client("--threads", "2") as client:
        client.send(f"setoption name LogFile value {tmp_path / 'uci.log'}", "uci")
        assert "option name Threads type spin default 2 min 1 max 1024" in client.until("uciok")
        client.send("quit")
        client.process.wait()
    assert "< uciok" in (tmp_path / "uci.log").read_text()


@pytest.mark.parametrize("flags", [["--threads", "0"], ["--provider", "abacus"], ["--colour"]])
def test_a_bad_flag_gets_one_line(cli, flags):
    result = cli(*flags, input="")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_a_bad_option_does_not_undo_good_ones():
    with Client() as client:
        client.ready()
        client.ready("setoption name Hash value 64", "setoption name WeightsFile value gone.onnx")
        client.send("uci")
        options = client.until("uciok")
        assert "option name Hash type spin default 64 min 1 max 32768" in options
        assert "option name WeightsFile type string default <empty>" in options
