"""Batchmate, a UCI chess engine. The names in `__all__` are its public Python API."""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime reads this when it is imported, and reports to its makers unless it is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["BatchmateError", "Engine", "Evaluator", "__version__", "selfplay"]

# Loaded on first use, so that `uciok` does not wait for NumPy and ONNX Runtime.
_HOMES = {
    "BatchmateError": "batchmate.common.errors",
    "Engine": "batchmate.engine.library.engine",
    "Evaluator": "batchmate.nn.evaluator",
    "selfplay": "batchmate.training.selfplay.job",
}

if TYPE_CHECKING:
    from batchmate.common.errors import BatchmateError
    from batchmate.engine.library.engine import Engine
    from batchmate.nn.evaluator import Evaluator
    from batchmate.training.selfplay.job import selfplay
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'batchmate' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)
