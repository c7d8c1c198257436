"""import-linter cannot read Cython, so this holds `.pyx` and `.pxd` files to the same layers."""

import re

from tests.conftest import ROOT

MAY_IMPORT = {
    "board": {"common"},
    "nn": {"common", "board", "model"},
    "search": {"common", "board", "nn"},
    "data": {"common", "board", "nn"},
    "training": {"common", "board", "nn", "model", "search", "engine", "arena", "data"},
}
SOURCES = [
    source
    for marker in ROOT.glob("*/__init__.py")
    for source in marker.parent.rglob("*.p[xy][dx]")
    if source.suffix in (".pyx", ".pxd")
]


def test_cython_imports_only_lower_layers():
    assert len(SOURCES) > 20
    for source in SOURCES:
        layer = source.relative_to(ROOT).parts[0]
        used = re.findall(r"^\s*(?:from|c?import) batchmate\.(\w+)", source.read_text(), re.M)
        assert set(used) <= MAY_IMPORT[layer] | {layer}, source


def test_every_extension_has_a_stub():
    assert not [s for s in SOURCES if s.suffix == ".pyx" and not s.with_suffix(".pyi").exists()]
