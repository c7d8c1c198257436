"""Describing and checking data sets."""

from itertools import pairwise
from typing import Any

from batchmate.data.binpack.chunks import SKIP_SCORE
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.marks import KINDS, read_marks
from batchmate.data.files.visits import read_visits
from batchmate.data.tools.counts import Census
from batchmate.data.tools.walk import Walk

ZERO = 32768  # its place among a census's scores
SIZES = (1, 50, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 31507)  # the last starts known wins
# Each bar of the histogram runs from one of these to just below the next.
SCORE_EDGES = (-ZERO, *(1 - size for size in reversed(SIZES)), *SIZES, ZERO)


def validate(walk: Walk) -> dict[str, Any]:
    entries = chunks = 0
    for _, chunk in walk.in_order():
        entries, chunks = entries + Decoder(chunk).count(), chunks + 1
        read_visits(chunk)
        for kind in KINDS:
            read_marks(chunk, kind)
    return {"entries": entries, "chunks": chunks}


def describe(walk: Walk) -> dict[str, Any]:
    census = Census()
    sets: list[dict[str, Any]] = [
        {"name": one.name, "entries": 0, "chunks": 0, "units": []} for one in walk.sets
    ]
    for number, chunk in walk.in_order():
        before, own = census.entries, sets[number]
        census.add(chunk)
        own["entries"] += census.entries - before
        own["chunks"] += 1
        if chunk.notes.unit not in own["units"]:
            own["units"].append(chunk.notes.unit)
    return {
        "entries": census.entries,
        "chunks": sum(own["chunks"] for own in sets),
        "chains": census.chains,
        "files": sum(len(one.files) for one in walk.sets),
        "bytes": walk.size,
        "skip_markers": int(census.scores[ZERO + SKIP_SCORE]),
        "captures": census.captures,
        "checks": census.checks,
        "sets": sets,
        **_histograms(census),
    }


def _histograms(census: Census) -> dict[str, dict[str, int]]:
    scores = census.scores.copy()
    scores[ZERO + SKIP_SCORE] = 0
    losses, draws, wins, unknown = census.results.tolist()
    return {
        "results": {"win": wins, "draw": draws, "loss": losses}
        | ({"unknown": unknown} if unknown else {}),
        "scores": {
            f"{low}..{high - 1}": int(scores[ZERO + low : ZERO + high].sum())
            for low, high in pairwise(SCORE_EDGES)
        },
        "piece_counts": {str(pieces): int(census.piece_counts[pieces]) for pieces in range(2, 33)},
    }
