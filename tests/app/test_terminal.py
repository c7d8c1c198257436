"""No escape code from a user's file, or from its name, reaches the terminal."""

import signal
import sys

import chess
import onnx
import pytest

from batchmate.cli.main import run_command
from batchmate.common.terminal import printable
from tests.conftest import ROOT

NAME = "A\x1b[2J\x9b2J\x07Z"
GAME = f'[White "{NAME}"]\n\n1. e4 {{+0.10/1}} e5 {{-0.10/1}} 1-0\n'
QUICK = ["--nodes", "5", "--option", "Hash=1"]
FILES = {
    "a.pgn": GAME,
    "a.epd": f'{chess.Board().epd()} bm e4; id "{NAME}";\n',
    f"{NAME}.pgn": f"1. e5 *\n\n{GAME}",
}


@pytest.mark.skipif(sys.platform == "win32", reason="a file's name cannot hold an escape code")
@pytest.mark.parametrize(
    "arguments",
    [
        ["analyse", "a.pgn", "--output", "a.html", *QUICK],
        ["analyse", "a.pgn", *QUICK],
        ["analyse", "a.epd", *QUICK],
        ["analyse", f"{NAME}.pgn", "--json", *QUICK],
        ["analyse", f"{NAME}.epd"],
        ["data", "convert", "a.pgn", f"{NAME}.pgn"],
        ["model", "info", "a.onnx"],
    ],
    ids=lambda arguments: ascii(" ".join(arguments)),
)
def test_a_command_shows_an_escape_code_as_a_mark(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    if "a.onnx" in arguments:
        model = onnx.load(ROOT / "model" / "default.onnx")
        model.metadata_props.add(key="author", value=NAME)
        onnx.save(model, tmp_path / "a.onnx")
    with pytest.raises(SystemExit):
        run_command(arguments)
    printed = "".join(capsys.readouterr())
    assert "A\ufffd[2J\ufffd2J\ufffdZ" in printed
    assert not set(printed) & set("\x1b\x9b\x07")


def test_letters_tabs_and_line_endings_stay():
    assert printable("Müller\t½\r\nŠváb\n\rover") == "Müller\t½\r\nŠváb\n\ufffdover"
