"""The manual against the product."""

import os
import re
import shlex
import signal
import sysconfig
import tomllib
from pathlib import Path

import chess
import pytest

import batchmate.data
from batchmate.cli.main import run_command
from batchmate.engine.options import OPTIONS
from batchmate.search.parameters import PARAMETERS
from tests.conftest import FIXTURES, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("model/*.md"), *ROOT.glob("docs/**/*.md")])
# Added to the README's commands. Of two values for a flag, the later one counts.
MINIATURE = {
    "analyse": "--nodes 10",
    "generate": "--positions 600 --shard-size 300 --workers 1",
    "train": "--steps 1 --shuffle-buffer 5000 --batch-size 64",
    "match": "--games 2 --max-moves 3",
    "selfplay": "--games 2 --nodes 8 --max-plies 10",
    "improve": "--generations 1 --games 8 --nodes 8 --max-plies 30 --steps 1 --match-games 2",
}
SAMPLES = {".pgn": "1. e4 e5 *", ".epd": "6k1/5ppp/8/8/8/8/8/R3K3 w - - bm Ra8#;"}


def test_the_options_page_matches_the_table():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    rows = {name: cells.split(" | ") for name, cells in re.findall(r"\| `(.+?)` \| (.*) \|", text)}
    defaults = {option.name: [str(option.default).lower()] for option in OPTIONS}
    defaults |= {p.name: [f"{value:g}" for value in p.defaults] for p in PARAMETERS}
    assert list(rows) == list(defaults)
    for option in OPTIONS:
        assert rows[option.name][: len(defaults[option.name])] == defaults[option.name]
        assert rows[option.name][-1] == option.meaning


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_python_examples(page):
    for example in re.findall(r"```python\n(.*?)```", read(page), re.DOTALL):
        exec(example, {})


def test_the_api_page_lists_the_public_names():
    listed = re.findall(r"^\| `(batchmate[\w.]+)", read("docs/api.md"), re.MULTILINE)
    modules = batchmate, batchmate.data
    assert sorted(listed) == sorted(f"{m.__name__}.{name}" for m in modules for name in m.__all__)


def test_the_api_pages_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_python_examples("docs/api.md")
    printed = capsys.readouterr().out
    assert printed.count("1...") == 3
    assert chess.STARTING_FEN in printed
    assert "gone.onnx" in printed


def test_the_library_pages_examples_run(capsys):
    run_python_examples("docs/library.md")
    assert capsys.readouterr().out.startswith("d5c7 ")


def readme_commands(program):
    lines = re.findall(
        rf"^ {{4}}({program} .*)", read("README.md").replace("\\\n", ""), re.MULTILINE
    )
    assert lines
    return [shlex.split(line, comments=True)[1:] for line in lines]


def test_the_readmes_commands_run_in_miniature(stockfish, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    for folder in (Path(stockfish).parent, sysconfig.get_path("scripts")):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    for arguments in readme_commands("batchmate"):
        if arguments[0] == "analyse":
            Path(arguments[1]).write_text(SAMPLES[Path(arguments[1]).suffix])
        with pytest.raises(SystemExit) as stop:
            run_command([*arguments, *MINIATURE.get(arguments[0], "").split()])
        assert stop.value.code == 0, (arguments, capsys.readouterr().err)
    run_python_examples("README.md")


def test_the_readmes_targets_and_extras_exist():
    targets = re.findall(r"^([\w-]+):", read("Makefile"), re.MULTILINE)
    assert {arguments[0] for arguments in readme_commands("make")} <= set(targets)
    extras = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    for names in re.findall(r'"\.\[(.+?)\]"', read("README.md")):
        assert set(names.split(",")) <= set(extras)


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", read(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_architecture_page_names_only_files_that_exist():
    design, _, formats = read("docs/architecture.md").partition("| format | version | fixture |")
    paths = re.findall(r"`([\w/]+/(?:\w+\.\w+)?)`", design)
    assert len(paths) > 40
    # A subfolder may go by its own name.
    assert [
        path for path in paths if not (ROOT / path).exists() and not any(ROOT.glob(f"*/{path}"))
    ] == []
    fixtures = re.findall(r"`([\w-]+-v\d[\w.*]*)`", formats)
    listed = {path for pattern in fixtures for path in FIXTURES.glob(pattern)}
    assert all(any(FIXTURES.glob(pattern)) for pattern in fixtures)
    assert listed == set(FIXTURES.glob("*-v[0-9]*"))
