"""`batchmate generate`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from batchmate.cli.flags.generate import LabelFlags
from batchmate.cli.flags.groups import with_flag_groups
from batchmate.cli.shared import Force, Json, progress_bar, show

app = typer.Typer()


@app.command(
    epilog="Example: batchmate generate --engine stockfish --positions 1000000 --output labels"
)
@with_flag_groups
def generate(
    positions: Annotated[int, typer.Option(min=1, help="The total; a later run may raise it.")],
    output: Annotated[Path, typer.Option(help="A folder for the shards.")],
    flags: LabelFlags,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Label positions with a teacher. The same command goes on after an interruption."""
    from batchmate.common.job import job_seed
    from batchmate.data.formats.pgn_scores import CENTIPAWNS
    from batchmate.training.generate.job import generate as fill_folder

    seed, began = job_seed(output, flags.seed), time.perf_counter()
    job = flags.prepare(seed)
    with progress_bar("labelling") as advance:
        totals = fill_folder(job, output, positions, force=force, progress=advance)
    rate = round(totals.new_positions / (time.perf_counter() - began))
    figures = totals._asdict() | {"unit": CENTIPAWNS, "seed": seed, "positions_per_second": rate}
    show(figures, as_json=as_json)
