"""Describing and checking data sets."""

from itertools import pairwise
from typing import Any

from batchmate.data.binpack.chunks import SKIP_SCORE
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.marks import KINDS, read_marks
from batchmate.data.files.visits import read_visits
from batchmate.data.tools.counts import EntryCounts
from batchmate.data.tools.data_pass import DataPass

ZERO = 32768  # its place among the counts of scores
SIZES = (1, 50, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 31507)  # the last starts known wins
# Each bar of the histogram runs from one of these to just below the next.
SCORE_EDGES = (-ZERO, *(1 - size for size in reversed(SIZES)), *SIZES, ZERO)


def validate(data_pass: DataPass) -> dict[str, Any]:
    entries = chunks = 0
    for _, chunk in data_pass.in_order():
        entries, chunks = entries + Decoder(chunk).count(), chunks + 1
        read_visits(chunk)
        for kind in KINDS:
            read_marks(chunk, kind)
    return {"entries": entries, "chunks": chunks}


def describe(data_pass: DataPass) -> dict[str, Any]:
    counts = EntryCounts()
    sets: list[dict[str, Any]] = [
        {"name": one.name, "entries": 0, "chunks": 0, "units": []} for one in data_pass.sets
    ]
    for number, chunk in data_pass.in_order():
        before, own = counts.entries, sets[number]
        counts.add(chunk)
        own["entries"] += counts.entries - before
        own["chunks"] += 1
        if chunk.notes.unit not in own["units"]:
            own["units"].append(chunk.notes.unit)
    return {
        "entries": counts.entries,
        "chunks": sum(own["chunks"] for own in sets),
        "chains": counts.chains,
        "files": sum(len(one.files) for one in data_pass.sets),
        "bytes": data_pass.size,
        "skip_markers": int(counts.scores[ZERO + SKIP_SCORE]),
        "captures": counts.captures,
        "checks": counts.checks,
        "sets": sets,
        **_histograms(counts),
    }


def _histograms(counts: EntryCounts) -> dict[str, dict[str, int]]:
    scores = counts.scores.copy()
    scores[ZERO + SKIP_SCORE] = 0
    losses, draws, wins, unknown = counts.results.tolist()
    return {
        "results": {"win": wins, "draw": draws, "loss": losses}
        | ({"unknown": unknown} if unknown else {}),
        "scores": {
            f"{low}..{high - 1}": int(scores[ZERO + low : ZERO + high].sum())
            for low, high in pairwise(SCORE_EDGES)
        },
        "piece_counts": {str(pieces): int(counts.piece_counts[pieces]) for pieces in range(2, 33)},
    }
