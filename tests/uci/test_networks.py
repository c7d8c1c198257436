"""Loading networks under UCI, and what the process may print or import."""

import logging
import shutil
import subprocess
import sys

import chess.engine
import pytest

from tests.conftest import BATCHMATE
from tests.uci.client import Client, best, last_infos, notices

NOISY_LIBRARY = """
import os
from batchmate.engine import fail_safe
from batchmate.__main__ import main
prepare = fail_safe.FailSafePlayer.prepare
def noisy(*arguments, **named):
    print("a", flush=True)
    os.write(1, b"b\\n")
    return prepare(*arguments, **named)
fail_safe.FailSafePlayer.prepare = noisy
main()
"""


def test_a_start_is_one_line_in_the_first_search_and_debug_says_the_rest(shared, tmp_path):
    model = shutil.copy(shared / "networks" / "maia-1900.pb.gz", tmp_path / "réseau 1.pb.gz")
    with Client() as client:
        assert not client.ready(f"setoption name WeightsFile value {model}")
        (line,) = notices(client.go("startpos", "nodes 1"))
        assert line.endswith("network: réseau 1.pb.gz, provider: cpu, precision: fp32")
        assert not notices(client.go("startpos", "nodes 1"))
        text = "\n".join(notices(client.ready("debug on")))
        for fact in (str(model), "112, 8, 8", "1858", "auxiliary", "cuda not used"):
            assert fact in text
        assert not client.ready(f"setoption name WeightsFile value {model}")


def test_python_chess_logs_no_warning_at_a_start(caplog):
    with chess.engine.SimpleEngine.popen_uci(BATCHMATE, timeout=60) as engine:
        engine.ping()
        assert engine.play(chess.Board(), chess.engine.Limit(nodes=1)).move
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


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
        (error,) = notices(client.ready("setoption name WeightsFile value gone.onnx"))
        assert "gone.onnx" in error
        assert model.name in notices(client.go("startpos", "nodes 1"))[0]
    with Client("--model", "gone.onnx") as client:
        (error,) = notices(client.ready())
        assert "gone.onnx" in error
        lines = client.go("startpos", "nodes 1")
        assert "default.onnx" in notices(lines)[0] and best(lines) != "(none)"
    with Client("--model", model, "--provider", "cuda", "--precision", "int8") as client:
        (error,) = notices(client.ready())
        assert "cuda cannot be used" in error
        assert f"{model.name}, provider: cpu" in notices(client.go("startpos", "nodes 1"))[0]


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
