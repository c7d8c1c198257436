"""What a run leaves for its user: the path of the values, and a network that carries them."""

from pathlib import Path

import onnx

from batchmate.arena.tuning.spsa import Spsa, Values
from batchmate.common.files import atomic_write
from batchmate.nn.model_file import ONNX_MAGIC
from batchmate.nn.onnx.metadata import save_with_metadata
from batchmate.search.parameters import SEARCH_PREFIX

HISTORY, MODEL = "history.csv", "model.onnx"
HISTORY_ROWS = 100


def rounded(values: Values) -> Values:
    return {name: float(f"{value:.4g}") for name, value in values.items()}


def history_interval(spsa: Spsa) -> int:
    return max(spsa.pairs // HISTORY_ROWS, 1)


def write_history(spsa: Spsa, folder: Path) -> None:
    counts = [*range(0, spsa.applied, history_interval(spsa)), spsa.applied]
    rows: list[list[object]] = [["pairs", *spsa.history[0]]]
    rows += [[count, *rounded(spsa.history[count]).values()] for count in counts]
    with atomic_write(folder / HISTORY) as file:
        file.write("".join(",".join(map(str, row)) + "\n" for row in rows).encode())


def write_model(network: Path, values: Values, folder: Path) -> Path | None:
    """None for a file that is not plain ONNX, and so has no place for them."""
    with network.open("rb") as file:
        if file.read(len(ONNX_MAGIC)) != ONNX_MAGIC:
            return None
    constants = {SEARCH_PREFIX + name: str(value) for name, value in values.items()}
    save_with_metadata(onnx.load(network, "protobuf"), constants, folder / MODEL)
    return folder / MODEL
