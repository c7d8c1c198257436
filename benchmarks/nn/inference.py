"""A network's speed on one provider: the bare session's, and the engine's beside it."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import chess
import chess.engine

from batchmate import Engine, Evaluator
from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS
from batchmate.nn.encoding import slots
from batchmate.nn.session import Session


def session_rate(evaluator: Evaluator, seconds: float) -> float:
    """Full batches on every session at once, with no encoding between them."""
    sessions = evaluator.sessions(1)
    all_warm = Barrier(len(sessions), timeout=600)

    def serve(session: Session) -> float:
        session.warm_up()
        for slot in range(session.batch.capacity):
            slots.add_game(session.batch, Game(POSITIONS[slot % len(POSITIONS)]))
        all_warm.wait()
        start, batches = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            session.run()
            batches += 1
        return batches * session.batch.size / (time.perf_counter() - start)

    with ThreadPoolExecutor(len(sessions)) as pool:
        return sum(pool.map(serve, sessions))


def engine_rate(engine: Engine, seconds: float) -> float:
    limit = chess.engine.Limit(time=seconds / 3)
    return sum(engine.analyse(chess.Board(fen), limit)["nps"] for fen in POSITIONS[:3]) / 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--provider", nargs="+", default=["auto"])
    parser.add_argument("--precision", nargs="+", default=["auto"])
    parser.add_argument("--batch-size", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=6)
    options = parser.parse_args()
    for provider in options.provider:
        for precision in options.precision:
            flags = {"provider": provider, "precision": precision, "batch_size": options.batch_size}
            with Evaluator(options.model, **flags) as evaluator:
                label = f"{evaluator.provider}, {evaluator.precision}, batch {evaluator.batch_size}"
                bare = session_rate(evaluator, options.seconds)
            with Engine(options.model, **flags) as engine:
                nodes = engine_rate(engine, options.seconds)
            print(f"{label}: session {bare:.0f}/s, engine {nodes:.0f} nodes/s ({nodes / bare:.0%})")


if __name__ == "__main__":
    main()
