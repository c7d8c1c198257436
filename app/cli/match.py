"""`batchmate match`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from batchmate.cli.shared import Chess960, Force, Json, Seed, progress_bar, show
from batchmate.common.terminal import echo

app = typer.Typer()

Options = Annotated[
    list[str] | None, typer.Option(help="NAME=VALUE for that engine alone; may be repeated.")
]
OwnLimit = Annotated[
    str | None, typer.Option(help="That engine's own limits, as tc=10+0.1 or nodes=800,depth=9.")
]
Name = Annotated[str | None, typer.Option(help="That engine's name in the PGN.")]


@app.command(
    epilog="Example: batchmate match batchmate stockfish --option2 UCI_LimitStrength=true "
    "--option2 UCI_Elo=2500 --tc 10+0.1 --games 200 --output games.pgn"
)
def match(
    first: Annotated[str, typer.Argument(help="A UCI engine's path, or its command in quotes.")],
    second: Annotated[str, typer.Argument(help="Its opponent. Results are the first's.")],
    games: Annotated[
        int | None, typer.Option(min=1, help="An even number; 100, or with --sprt at most 100,000.")
    ] = None,
    tc: Annotated[
        str | None, typer.Option(help="Clock in seconds, as 10+0.1 (the default) or 40/60.")
    ] = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="Nodes a move.")] = None,
    depth: Annotated[int | None, typer.Option(min=1, help="Depth a move.")] = None,
    movetime: Annotated[int | None, typer.Option(min=1, help="Milliseconds a move.")] = None,
    limit1: OwnLimit = None,
    limit2: OwnLimit = None,
    option: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE for both engines; may be repeated.")
    ] = None,
    option1: Options = None,
    option2: Options = None,
    name1: Name = None,
    name2: Name = None,
    openings: Annotated[
        Path | None, typer.Option(help="A PGN or EPD book; by default, random quiet moves.")
    ] = None,
    plies: Annotated[
        int | None, typer.Option(min=0, max=1000, help="Opening length: all of a book's, or 4.")
    ] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Take the book in any order.")] = False,
    chess960: Chess960 = False,
    seed: Seed = 0,
    sprt: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="ELO0 ELO1", help="Stop once it is clear which lead is the true one."),
    ] = None,
    alpha: Annotated[float, typer.Option(help="The SPRT's chance of a false ELO1.")] = 0.05,
    beta: Annotated[float, typer.Option(help="The SPRT's chance of a false ELO0.")] = 0.05,
    resign_score: Annotated[
        int | None, typer.Option(min=1, help="A win once both see these centipawns for 3 moves.")
    ] = None,
    draw_score: Annotated[
        int | None, typer.Option(min=0, help="A draw, from move 40, if neither sees more for 8.")
    ] = None,
    max_moves: Annotated[int | None, typer.Option(min=1, help="A draw after so many.")] = None,
    time_margin: Annotated[
        int, typer.Option(min=0, help="Milliseconds by which a clock may be overstepped.")
    ] = 0,
    timeout: Annotated[
        float, typer.Option(min=0.01, help="Seconds after which a search with no clock is hung.")
    ] = 120,
    concurrency: Annotated[int, typer.Option(min=1, max=1024, help="Games at once.")] = 1,
    output: Annotated[
        Path | None, typer.Option(help="A PGN file. With it, the same command resumes.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Print the standing on stderr after each pair.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Play two UCI engines against each other, and rate the first."""
    from batchmate.arena.client.driver import EngineSpec
    from batchmate.arena.client.limits import MoveLimit, TimeControl
    from batchmate.arena.match.engine_pair import PlayerSpec
    from batchmate.arena.match.referee import MatchRules
    from batchmate.arena.match.run import Match, play_match
    from batchmate.arena.match.standing import FAULT_KEYS, Standing
    from batchmate.arena.match.statistics import Sprt
    from batchmate.arena.openings import OpeningSettings

    if tc is None and not (nodes or depth or movetime):
        tc = "10+0.1"
    both = MoveLimit(None if tc is None else TimeControl.parse(tc), nodes, depth, movetime)

    def player(
        command: str, own: list[str] | None, limit: str | None, name: str | None
    ) -> PlayerSpec:
        engine = EngineSpec.parse(command, [*(option or ()), *(own or ())])
        return PlayerSpec(engine, MoveLimit.parse(limit) if limit else both, name)

    plan = Match(
        player(first, option1, limit1, name1),
        player(second, option2, limit2, name2),
        games or (100_000 if sprt else 100),
        OpeningSettings(openings, plies, chess960, shuffle, seed),
        MatchRules(resign_score, draw_score, max_moves, time_margin / 1000, timeout),
        Sprt(*sprt, alpha, beta) if sprt else None,
        concurrency,
    )
    with progress_bar("games") as advance:

        def report(standing: Standing) -> None:
            advance(standing.games, plan.games)
            if verbose:
                echo(standing, file=sys.stderr)

        standing = play_match(plan, output, force=force, progress=report)
    if as_json:
        show(standing.figures(), as_json=True)
        return
    echo(standing)
    for fault, key in FAULT_KEYS.items():
        counts = (
            f"{standing.faults[0, fault]} by the first, {standing.faults[1, fault]} by the second"
        )
        show({key: counts}, as_json=False)
