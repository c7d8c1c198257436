"""The reader's filters as flags, for `train` and `data convert`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

SkipFiller = Annotated[
    bool, Option("--skip-filler/--keep-filler", help="Scores of 0 that only fill a chain.")
]


@dataclass
class FilterFlags:
    TITLE = "Filters"

    skip_captures: Annotated[
        bool, Option("--skip-captures", help="Entries whose move takes a piece, but en passant.")
    ] = False
    skip_checks: Annotated[bool, Option("--skip-checks", help="Positions in check.")] = False
    skip_early_plies: Annotated[int, Option(min=0, max=65535, help="Plies below this.")] = 0
    skip_random: Annotated[float, Option(min=0, max=0.999, help="This share of entries.")] = 0.0


@dataclass
class TrainingFilterFlags(FilterFlags):
    skip_filler: SkipFiller = True


@dataclass
class ConversionFilterFlags(FilterFlags):
    skip_filler: SkipFiller = False
    skip_marked: Annotated[
        bool, Option("--skip-marked", help="Entries that have the skip marker, or no move.")
    ] = False
