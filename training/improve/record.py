"""A run's generations so far, and the log and the plot that show them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from batchmate.arena.match.statistics import Estimate
from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write
from batchmate.common.job import RECORD_NAME, Job
from batchmate.training.trainer.history import write_table

VERSION = 2  # Version 1 had no `gain`, and summed the matches that promoted.


class Generation(NamedTuple):
    generation: int
    promoted: bool
    best_generation: int  # after this one; 0 is the start
    elo: float  # of that best network, above the start: the sum of the gains
    candidate_elo: float  # by the match that judged it, as are the next four
    elo_error: float | None  # of this match alone
    wins: int
    draws: int
    losses: int
    positions: int  # new ones, fit to train on
    steps: int
    loss: float
    duplicate_games: int
    checked_resignations: int
    wrong_resignations: int
    # A promoted network's Elo above the one before, in games that had no say in its promotion.
    gain: float | None = None
    gain_error: float | None = None


def with_gain(rows: Sequence[Generation], index: int, gain: Estimate) -> list[Generation]:
    """The rows, with that one's gain, and the Elo of all that rests on it."""
    elo = (rows[index - 1].elo if index else 0) + gain.elo
    shift = elo - rows[index].elo
    later = [
        row._replace(elo=row.elo + shift, candidate_elo=row.candidate_elo + shift)
        for row in rows[index + 1 :]
    ]
    measured = rows[index]._replace(elo=elo, gain=gain.elo, gain_error=gain.error)
    return [*rows[:index], measured, *later]


def load_generations(job: Job) -> list[Generation]:
    path = job.folder / RECORD_NAME
    try:
        if job.state.get("version", VERSION) > VERSION:
            raise JobError(f"{path} was written by a later Batchmate; upgrade to go on with it")
        return [Generation(**row) for row in job.state.get("generations", ())]
    except TypeError:
        raise JobError(f"{path} is damaged; choose another output") from None


def save_generations(job: Job, rows: Sequence[Generation]) -> None:
    job.save({"version": VERSION, "generations": [row._asdict() for row in rows]})


def write_log(path: Path, rows: Sequence[Generation]) -> None:
    write_table(path, Generation._fields, (row._asdict() for row in rows))


def plot_elo(path: Path, rows: Sequence[Generation]) -> None:
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="generation", ylabel="Elo above the start")
    axes.grid(alpha=0.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.step(range(len(rows) + 1), [0, *(row.elo for row in rows)], where="post", label="best")
    for promoted, marker, label in ((True, "o", "promoted"), (False, "x", "not promoted")):
        if shown := [row for row in rows if row.promoted == promoted]:
            places = [row.generation for row in shown], [row.candidate_elo for row in shown]
            axes.errorbar(*places, [row.elo_error or 0 for row in shown], fmt=marker, label=label)
    axes.legend(loc="upper left")
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
