"""Compares the marks that `batchmate analyse` gives to real games with a deep Stockfish's.

python -m benchmarks.engine.reviews GAMES.pgn [--stockfish PATH] [--processes N] [analyse's flags]

Stockfish's scores become chances by Lichess's curve, and its verdicts follow Lichess's steps: a
blunder loses 15 points or more, and a sound move under 5. It searches every position from the last
to the first with its hash kept. It searches again, deeper, on both sides of each move that seems to
lose 10 points, and deeper still wherever its verdict would count against Batchmate. Its searches
are kept in Batchmate's cache folder, so that only the first run pays for them.
"""

import argparse
import io
import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

import chess.pgn
from chess.engine import Limit, SimpleEngine

from batchmate.common.files import cache_folder
from benchmarks.peers import STOCKFISH

LICHESS_SLOPE, LICHESS_CEILING = 0.00368208, 1000
BLUNDER, TURNING, SOUND = 0.15, 0.10, 0.05
NODES = EVERYWHERE, AT_TURNS, IN_DISPUTE = 100_000, 1_000_000, 5_000_000


class Reference:
    """Stockfish's best move and chances in each position, at each of `NODES` that was needed."""

    def __init__(self, engine: SimpleEngine) -> None:
        self._engine = engine
        engine.configure({"Hash": 256})
        self._path = cache_folder() / "reviews" / f"{engine.id['name']}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._known = dict(map(json.loads, self._path.read_text().splitlines()))

    def search(self, board: chess.Board, nodes: int) -> tuple[str | None, int]:
        key = f"{board.fen()} {nodes}"
        if key not in self._known:
            info = self._engine.analyse(board, Limit(nodes=nodes))
            best = info["pv"][0].uci() if info.get("pv") else None
            self._known[key] = best, info["score"].relative.score(mate_score=100_000)
            with self._path.open("a") as file:
                print(json.dumps([key, self._known[key]]), file=file)
        return self._known[key]

    def loss(self, node: chess.pgn.ChildNode, nodes: int) -> float:
        _, reply = self.search(node.board(), nodes)
        best, score = self.search(node.parent.board(), nodes)
        return 0 if best == node.move.uci() else max(chances(score) - chances(-reply), 0)


def chances(centipawns: int) -> float:
    bounded = min(max(centipawns, -LICHESS_CEILING), LICHESS_CEILING)
    return 1 / (1 + math.exp(-LICHESS_SLOPE * bounded))


class Verdict(NamedTuple):
    """Stockfish's loss, and Batchmate's marks."""

    move: str
    loss: float
    nags: set[int]

    @property
    def is_missed(self) -> bool:
        return self.loss >= BLUNDER and not self.nags & {
            chess.pgn.NAG_MISTAKE,
            chess.pgn.NAG_BLUNDER,
        }

    @property
    def is_false(self) -> bool:
        return self.loss < SOUND and chess.pgn.NAG_BLUNDER in self.nags


def judge(reference: Reference, game: chess.pgn.Game) -> list[Verdict]:
    nodes, verdicts = list(game.mainline())[::-1], []
    losses = [reference.loss(node, EVERYWHERE) for node in nodes]
    for node, loss in zip(nodes, losses, strict=True):
        move = node.parent.board().variation_san([node.move])
        verdict = Verdict(
            move, reference.loss(node, AT_TURNS) if loss >= TURNING else loss, node.nags
        )
        if verdict.is_missed or verdict.is_false:
            verdict = Verdict(move, reference.loss(node, IN_DISPUTE), node.nags)
        verdicts.append(verdict)
    return verdicts[::-1]


def shares(verdicts: list[Verdict]) -> str:
    blunders = sum(verdict.loss >= BLUNDER for verdict in verdicts)
    found = blunders - sum(verdict.is_missed for verdict in verdicts)
    marked = sum(chess.pgn.NAG_BLUNDER in verdict.nags for verdict in verdicts)
    false = sum(verdict.is_false for verdict in verdicts)
    good = [verdict for verdict in verdicts if chess.pgn.NAG_GOOD_MOVE in verdict.nags]
    return (
        f"  Stockfish's blunders with ? or ??: {found} of {blunders}, "
        f"{found / max(blunders, 1):.1%} (mark: 90% or more)\n"
        f"  ?? on moves that it finds sound: {false} of {marked}, "
        f"{false / max(marked, 1):.1%} (mark: under 5%)\n"
        f"  ! on moves that it finds sound: {sum(one.loss < SOUND for one in good)} of {len(good)}"
    )


def compare(
    games: list[str], stockfish: str, flags: list[str]
) -> tuple[list[list[Verdict]], float]:
    """Each game's verdicts, and the CPU seconds that `analyse` took."""
    before = sum(os.times()[2:4])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "games.pgn").write_text("\n\n".join(games), encoding="utf-8")
        command = [sys.executable, "-m", "batchmate", "analyse", path, *flags]
        marked = read_games(io.StringIO(subprocess.check_output(command, encoding="utf-8")))
    seconds = sum(os.times()[2:4]) - before
    with SimpleEngine.popen_uci(stockfish, timeout=None) as engine:
        reference = Reference(engine)
        return [judge(reference, game) for game in marked], seconds


def read_games(file: TextIO) -> list[chess.pgn.Game]:
    return list(iter(lambda: chess.pgn.read_game(file), None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--stockfish", default=STOCKFISH, required=not STOCKFISH)
    parser.add_argument("--processes", type=int, default=1)
    arguments, flags = parser.parse_known_args()
    with arguments.games.open(encoding="utf-8", errors="replace") as file:
        games = [  # without their authors' marks
            game.accept(chess.pgn.StringExporter(comments=False, variations=False))
            for game in read_games(file)
        ]
    size = math.ceil(len(games) / arguments.processes)
    parts = [games[first : first + size] for first in range(0, len(games), size)]
    with ProcessPoolExecutor(len(parts)) as pool:
        results = list(
            pool.map(partial(compare, stockfish=arguments.stockfish, flags=flags), parts)
        )
    verdicts = [game for part, _ in results for game in part]
    moves, seconds = sum(map(len, verdicts)), sum(seconds for _, seconds in results)
    print(f"{len(verdicts)} games, {moves} moves, {1000 * seconds / moves:.0f} ms of CPU a move")
    for number, game in enumerate(verdicts, 1):
        for verdict in game:
            if verdict.is_missed or verdict.is_false:
                fault = "missed" if verdict.is_missed else "false ??"
                print(f"game {number}, {verdict.move}: {fault}; it loses {verdict.loss:.0%}")
    # Tune on the odd games alone, so that the even ones stay a fair test.
    for name, part in (("all", verdicts), ("odd", verdicts[::2]), ("even", verdicts[1::2])):
        print(f"{name} games:\n{shares([verdict for game in part for verdict in game])}")


if __name__ == "__main__":
    main()
