"""The manual against the product."""

import re

import pytest

from batchmate.engine.options import OPTIONS
from batchmate.search.parameters import PARAMETERS
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "model" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_options_page_matches_the_table():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    rows = {name: cells.split(" | ") for name, cells in re.findall(r"\| `(.+?)` \| (.*) \|", text)}
    defaults = {option.name: [str(option.default).lower()] for option in OPTIONS}
    defaults |= {p.name: [f"{value:g}" for value in p.defaults] for p in PARAMETERS}
    assert list(rows) == list(defaults)
    for option in OPTIONS:
        assert rows[option.name][: len(defaults[option.name])] == defaults[option.name]
        assert rows[option.name][-1] == option.meaning


def test_the_python_example_runs(capsys):
    text = (ROOT / "docs" / "playing.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.count("1...") == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
