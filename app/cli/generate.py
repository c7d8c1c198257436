"""`batchmate generate`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from batchmate.cli.shared import Cluster, DrawnSeed, Force, Json, progress_bar, show
from batchmate.common.errors import OptionError

app = typer.Typer()


@app.command(
    epilog="Example: batchmate generate --engine stockfish --positions 1000000 --output labels"
)
def generate(
    engine: Annotated[str, typer.Option(help="A UCI engine's path or command, or a .nnue file.")],
    positions: Annotated[int, typer.Option(min=1, help="The total; a later run may raise it.")],
    output: Annotated[Path, typer.Option(help="A folder for the shards.")],
    depth: Annotated[
        int | None, typer.Option(min=1, max=200, help="By default 5; 1 for a .nnue file.")
    ] = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="In place of --depth.")] = None,
    endgame_depth: Annotated[
        int, typer.Option(min=0, max=40, help="Added to --depth with four pieces or fewer.")
    ] = 2,
    option: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE for the teacher; may be repeated.")
    ] = None,
    book: Annotated[
        list[Path] | None, typer.Option(help="Openings, as PGN or EPD; may be repeated.")
    ] = None,
    starts: Annotated[
        str | None,
        typer.Option(help="Shares of games: opening=33,random=8,chess960=18,endgame=35,mating=6."),
    ] = None,
    bad_moves: Annotated[
        float, typer.Option(help="The chance, at each move, of refuting a bad one.")
    ] = 0.25,
    temperature: Annotated[
        int,
        typer.Option(
            min=0, max=1000, help="Centipawns. A .nnue file draws moves from a softmax of scores."
        ),
    ] = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, max=65536, help="Teachers at once; by default one a core.")
    ] = None,
    shard_size: Annotated[
        int,
        typer.Option(min=1, max=100_000_000, help="Positions a file. A kill loses part of one."),
    ] = 100_000,
    timeout: Annotated[
        float, typer.Option(min=0.01, help="Seconds after which a search counts as hung.")
    ] = 60,
    cluster: Cluster = None,
    seed: DrawnSeed = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Label positions with a teacher. The same command goes on after an interruption."""
    from batchmate.arena.client.driver import EngineSpec
    from batchmate.common.job import job_seed
    from batchmate.data.formats.pgn_scores import CENTIPAWNS
    from batchmate.training.generate import job
    from batchmate.training.generate.shards import LabelSettings
    from batchmate.training.generate.starts import SHARES, parse_shares
    from batchmate.training.generate.teacher import TeacherLimit

    if depth and nodes:
        raise OptionError("give --depth or --nodes, not both")
    # A command may well end in an engine's network, but then it is not the name of a file.
    is_nnue = engine.lower().endswith(".nnue") and (" " not in engine or Path(engine).is_file())
    if is_nnue and (nodes or option):
        raise OptionError("--nodes and --option are for a UCI engine, not a .nnue file")
    if temperature and not is_nnue:
        raise OptionError("--temperature is for a .nnue file, not a UCI engine")
    settings = LabelSettings(
        Path(engine) if is_nnue else EngineSpec.parse(engine, option or ()),
        TeacherLimit(
            None if nodes else depth or (1 if is_nnue else TeacherLimit.depth), nodes, endgame_depth
        ),
        seed=job_seed(output, seed),
        starts=SHARES if starts is None else parse_shares(starts),
        bad_moves=bad_moves,
        temperature=temperature,
        timeout=timeout,
    )
    began = time.perf_counter()
    with progress_bar("labelling") as advance:
        totals = job.generate(
            settings,
            output,
            positions,
            shard_size=shard_size,
            workers=workers,
            cluster=cluster,
            books=book or (),
            force=force,
            progress=advance,
        )
    rate = round(totals.new_positions / (time.perf_counter() - began))
    show(
        totals._asdict()
        | {"unit": CENTIPAWNS, "seed": settings.seed, "positions_per_second": rate},
        as_json=as_json,
    )
