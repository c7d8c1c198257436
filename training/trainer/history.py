"""A run's validations: when to stop, and the log and the plots that show them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from batchmate.common.files import atomic_write

MODEL = "model.onnx"
LOG = "log.csv"
LOSS_PLOT = "loss.png"

Row = dict[str, float]  # one validation's figures


def best_row(rows: Sequence[Row]) -> Row:
    return min(rows, key=lambda row: row["validation_loss"])


def has_stalled(rows: Sequence[Row], patience: int, tolerance: float) -> bool:
    """Whether `patience` validations running have failed to gain more than `tolerance`."""
    if not patience and not tolerance:
        return False
    mark, waited = float("inf"), 0
    for row in rows:
        if row["validation_loss"] < mark - tolerance:
            mark, waited = row["validation_loss"], 0
        else:
            waited += 1
    return waited >= max(patience, 1)


def write_log(path: Path, rows: Sequence[Row]) -> None:
    write_table(path, list({name: None for row in reversed(rows) for name in row}), rows)


def write_table(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, names)
    writer.writeheader()
    writer.writerows(
        {name: f"{cell:.8g}" if isinstance(cell, float) else cell for name, cell in row.items()}
        for row in rows
    )
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())


def last_logged_step(path: Path) -> int:
    try:
        rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
        return int(float(rows[-1]["step"]))
    except (OSError, ValueError, LookupError):
        return 0


def plot(path: Path, rows: Sequence[Row], label: str, *names: str) -> None:
    """Draw figures against the step. One that comes with `NAME_error` gets a bar."""
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel=label)
    axes.grid(alpha=0.3)
    for name in names:
        shown = [row for row in rows if name in row]
        steps, values = ([row[key] for row in shown] for key in ("step", name))
        errors = [row.get(f"{name}_error", 0) for row in shown]
        axes.errorbar(steps, values, errors, fmt=".-", label=name.replace("_", " "))
    axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
