"""Batchmate, a UCI chess engine. The names in `__all__` are its public Python API."""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime reads this when it is imported, and reports to its makers unless it is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = [
    "BatchmateError",
    "Engine",
    "Evaluator",
    "Node",
    "Positions",
    "__version__",
    "export",
    "selfplay",
]

# Loaded on first use, so that `uciok` does not wait for NumPy and ONNX Runtime.
_HOMES = {
    "BatchmateError": "batchmate.common.errors",
    "Engine": "batchmate.engine.library.engine",
    "Evaluator": "batchmate.nn.evaluator",
    "Node": "batchmate.engine.library.node",
    "Positions": "batchmate.nn.families.custom.positions",
    "export": "batchmate.training.networks.custom_export",
    "selfplay": "batchmate.training.selfplay.job",
}

if TYPE_CHECKING:
    from batchmate.common.errors import BatchmateError
    from batchmate.engine.library.engine import Engine
    from batchmate.engine.library.node import Node
    from batchmate.nn.evaluator import Evaluator
    from batchmate.nn.families.custom.positions import Positions
    from batchmate.training.networks.custom_export import export
    from batchmate.training.selfplay.job import selfplay
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'batchmate' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)
