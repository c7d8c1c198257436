"""`batchmate bench`"""

import contextlib
import dataclasses
from typing import Annotated

import typer

from batchmate.cli import shared
from batchmate.common.terminal import echo

app = typer.Typer()


@app.command(epilog="Example: batchmate bench --model maia-1900.pb.gz --nodes 2000")
def bench(
    nodes: Annotated[
        int | None, typer.Option(min=1, help="Nodes a position; by default those of depth 22.")
    ] = None,
    model: shared.Model = None,
    provider: shared.Provider = "auto",
    precision: shared.Precision = "auto",
    batch_size: shared.BatchSize = 0,
    threads: shared.Threads = 1,
    as_json: shared.Json = False,
) -> None:
    """Time the search on six fixed positions."""
    from batchmate.engine.bench import run_bench
    from batchmate.engine.player import Player

    options = shared.engine_options(model, provider, precision, batch_size, threads)
    with contextlib.closing(Player(shared.notify)) as player:
        player.prepare(options)
        with shared.progress_bar("Searching") as advance:
            result = run_bench(player, nodes, advance)
    if as_json:
        shared.show(dataclasses.asdict(result), as_json=True)
    else:
        echo(f"signature {result.signature}\n{result.nodes} nodes {result.nps} nps")
