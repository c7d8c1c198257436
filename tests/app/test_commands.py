import json
import os
import re

import pytest
import typer

from batchmate.cli.main import build_command
from tests.processes import posix_only


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, (*path, name))


@pytest.mark.parametrize("path", list(leaves(build_command())), ids=" ".join)
def test_every_command_shows_an_example(path, capsys):
    command = build_command()
    with pytest.raises(typer.Exit), command.make_context("batchmate", [*path, "--help"]) as context:
        command.invoke(context)
    assert re.search(rf"Examples?:\s+batchmate {path[0]}", capsys.readouterr().out)


def test_perft(cli):
    fen = "bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w KQkq - 2 9"
    assert json.loads(cli("perft", 4, "--json").stdout)["nodes"] == 197_281
    assert "nodes: 326672" in cli("perft", 4, "--fen", fen, "--chess960").stdout


def test_bench_repeats(cli):
    figures = json.loads(cli("bench", "--nodes", 2000, "--json").stdout)
    text = cli("bench", "--nodes", 2000).stdout
    assert figures["nodes"] == 12_000
    assert re.fullmatch(rf"signature {figures['signature']}\n12000 nodes \d+ nps\n", text)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["perft", "1", "--fen", "rubbish"], "bad FEN"),
        (["perft", "deep"], "depth"),
        (["bench", "--model", "gone.onnx"], "gone.onnx"),
        (["dance"], "dance"),
    ],
)
def test_a_failure_is_one_line(cli, arguments, cause):
    result = cli(*arguments)
    assert result.returncode != 0
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr.lower() or cause in result.stderr


@posix_only
@pytest.mark.parametrize("arguments", [[], ["perft", 1], ["eval", "-"]], ids=str)
def test_closed_streams_give_no_traceback(cli, arguments):
    result = cli(*arguments, preexec_fn=lambda: os.closerange(0, 2))
    assert (result.returncode, "Traceback" in result.stderr) == (0, False)


@posix_only
@pytest.mark.parametrize("arguments", [[], ["--version"], ["--help"], ["perft", 1]], ids=str)
def test_a_reader_that_has_gone_ends_a_command_quietly(cli, arguments):
    def break_stdout():
        reader, writer = os.pipe()
        os.dup2(writer, 1)
        os.close(reader)

    assert cli(*arguments, input="uci\n", preexec_fn=break_stdout).stderr == ""
