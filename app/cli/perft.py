"""`batchmate perft`"""

import time
from typing import Annotated

import typer

from batchmate.cli.shared import Chess960, Json, show

app = typer.Typer()


@app.command(epilog='Example: batchmate perft 5 --fen "4k3/8/8/8/8/8/8/4K2R w K - 0 1"')
def perft(
    depth: Annotated[int, typer.Argument(min=0, max=20, help="Plies to look ahead.")],
    fen: Annotated[str | None, typer.Option(help="By default the start position.")] = None,
    chess960: Chess960 = False,
    as_json: Json = False,
) -> None:
    """Count the lines of legal moves from a position."""
    from batchmate.board.game import Game

    game = Game(fen, chess960=chess960)
    start = time.perf_counter()
    nodes = game.perft(depth)
    seconds = time.perf_counter() - start
    show({"nodes": nodes, "nps": round(nodes / max(seconds, 1e-6))}, as_json=as_json)
