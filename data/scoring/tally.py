"""Sums of errors by data set and game phase, and the positions where they are largest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmate.data.binpack.chunks import USUAL_UNIT
from batchmate.data.files.sets import DataSet
from batchmate.data.scores import values_of
from batchmate.data.scoring.settings import ScoringSettings
from batchmate.data.scoring.tasks import SliceTask
from batchmate.nn.score_curve import Floats

PHASES = ("opening", "middlegame", "endgame")
PHASE_OF_PIECE_COUNT = np.array([2] * 13 + [1] * 12 + [0] * 8)
SUMS = ("positions", "value", "result", "decisive", "foreseen", "policy", "top choice", "unknown")

Figures = dict[str, Any]


class Tally:
    def __init__(
        self, sets: Sequence[DataSet], settings: ScoringSettings, state: Figures | None
    ) -> None:
        self.sets, self.settings = sets, settings
        state = state or {}
        self.sums: Floats = np.zeros((len(sets), len(PHASES), len(SUMS)))
        if "sums" in state:  # A job of the first release lacks the last.
            saved = np.array(state["sums"])
            self.sums[:, :, : saved.shape[2]] = saved
        self.skipped: list[int] = list(state.get("skipped", [0] * len(sets)))
        self.assumed: list[bool] = list(state.get("assumed", [False] * len(sets)))
        self.worst: list[Figures] = list(state.get("worst", []))

    def state(self) -> Figures:
        """As JSON holds it, for the constructor."""
        sums, skipped, assumed = self.sums.tolist(), list(self.skipped), list(self.assumed)
        return {"sums": sums, "skipped": skipped, "assumed": assumed, "worst": list(self.worst)}

    def scored(self) -> list[int]:
        """The positions of each data set."""
        return [int(count) for count in self.sums[:, :, 0].sum(axis=1)]

    def unit_of(self, task: SliceTask) -> float:
        known = self.sets[task.dataset].unit or task.chunk.notes.unit
        self.assumed[task.dataset] |= not known
        return known or self.sets[task.dataset].measured_unit or USUAL_UNIT

    def add(self, task: SliceTask) -> None:
        rows, unit = task.piece.rows, self.unit_of(task)
        known = rows["result_known"]
        q, results = rows["q"].astype(np.float64), rows["result"] * known
        if rows["mate"].any():  # The curve tells a near mate from a far one.
            mates = values_of(self.settings.scores_of(rows, unit), unit, self.settings.curve)
            q = np.where(rows["mate"], mates, q)
        errors = (q - values_of(rows["score"], unit, self.settings.curve)) / 2
        terms = (None, errors**2, known * ((q - results) / 2) ** 2, results != 0, q * results > 0)
        phases = PHASE_OF_PIECE_COUNT[rows["pieces"]]
        more = rows["policy_loss"], rows["top_choice"], 1 - known
        for column, weights in enumerate((*terms, *more)):
            self.sums[task.dataset, :, column] += np.bincount(phases, weights, len(PHASES))
        self.skipped[task.dataset] += task.piece.unusable
        if self.settings.worst:
            self._note_worst(task, np.abs(errors), unit)

    def figures(self) -> Figures:
        sets = [
            {
                "name": each.name,
                "assumed_unit": (each.measured_unit or USUAL_UNIT) if assumed else None,
            }
            | self._summarise(sums, skipped)
            for each, sums, skipped, assumed in zip(
                self.sets, self.sums, self.skipped, self.assumed, strict=True
            )
        ]
        overall = self._summarise(self.sums.sum(axis=0), sum(self.skipped))
        return overall | {"sets": sets, "worst": self.worst}

    def _note_worst(self, task: SliceTask, errors: Floats, unit: float) -> None:
        wanted = self.settings.worst
        bar = self.worst[-1]["error"] if len(self.worst) == wanted else -1
        candidates = np.flatnonzero(errors > bar)
        for index in candidates[np.argsort(-errors[candidates], kind="stable")[:wanted]]:
            row = task.piece.rows[index]
            fen, move = task.piece.entry(row["index"])
            self.worst.append(
                {
                    "fen": fen,
                    "move": move,
                    "label": int(row["score"]),
                    "network": round(float(self.settings.scores_of(row, unit))),
                    "q": float(row["q"]),
                    "error": float(errors[index]),
                    "file": str(task.chunk.path),
                }
            )
        self.worst = sorted(self.worst, key=lambda entry: -entry["error"])[:wanted]

    def _summarise(self, by_phase: Floats, skipped: int) -> Figures:
        # A search gives most moves no visit, so its cross-entropy would be infinite.
        lacking = {"policy_loss": None} if self.settings.nodes else {}
        phases = {name: means(sums) | lacking for name, sums in zip(PHASES, by_phase, strict=True)}
        return means(by_phase.sum(axis=0)) | lacking | {"skipped": skipped, "phases": phases}


def means(sums: Floats) -> Figures:
    """A mean over no positions is None."""
    total = dict(zip(SUMS, sums.tolist(), strict=True))
    total["known"] = total["positions"] - total["unknown"]

    def mean(name: str, over: str = "positions") -> float | None:
        return float(total[name] / total[over]) if total[over] else None

    return {
        "positions": int(total["positions"]),
        "value_loss": mean("value"),
        "result_loss": mean("result", over="known"),
        "result_accuracy": mean("foreseen", over="decisive"),
        "policy_loss": mean("policy"),
        "policy_accuracy": mean("top choice"),
    }
