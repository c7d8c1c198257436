"""Tells builds of one version apart. Their `batchmate` programs are the same few lines."""

import hashlib
from importlib import resources
from pathlib import Path

PLAYING_PACKAGES = ("board", "model", "nn", "search", "engine", "uci")
SUFFIXES = (".py", ".so", ".pyd", ".onnx")


def build_fingerprint() -> str:
    """Of the code that plays, and the built-in network."""
    digest = hashlib.sha256()
    for package in PLAYING_PACKAGES:
        for path in sorted(Path(str(resources.files(f"batchmate.{package}"))).rglob("*")):
            if path.suffix in SUFFIXES:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
