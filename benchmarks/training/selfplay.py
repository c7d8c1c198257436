"""How full self-play keeps its batches, and its rate against the bare session's."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import batchmate
from batchmate.board.game import Game
from batchmate.engine.bench import POSITIONS
from batchmate.nn.encoding import slots
from batchmate.nn.network import load_network
from benchmarks.nn.simulated_accelerator import SimulatedAccelerator

SAMPLE_SECONDS = 0.04
SIMULATED_BATCH = 256


class BareSession:
    """Sampled all through the games, so that both meet the same noise from the machine."""

    def __init__(self, model: str | None, batch_size: int) -> None:
        (self.session,) = batchmate.Evaluator(
            model, provider="cpu", batch_size=batch_size
        ).sessions(1)
        for slot in range(self.session.batch.capacity):
            slots.add_game(self.session.batch, Game(POSITIONS[slot % len(POSITIONS)]))
        self.positions, self.cpu_seconds, self.timed_seconds = 0, 0.0, 0.0

    def sample(self, *_: object) -> None:
        cold = time.thread_time()
        self.session.run()
        start = time.thread_time()
        while (now := time.thread_time()) < start + SAMPLE_SECONDS:
            self.session.run()
            self.positions += self.session.batch.size
        self.timed_seconds += now - start
        self.cpu_seconds += now - cold


def play(**options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        figures = batchmate.selfplay(folder, provider="cpu", seed=0, **options)
        sizes = {
            kind: sum(path.stat().st_size for path in Path(folder).glob(f"*.{kind}"))
            for kind in ("binpack", "side", "pgn")
        }
    each = (f"{size / figures['positions']:.1f} of {kind}" for kind, size in sizes.items())
    print("bytes a position:", ", ".join(each))
    print(
        f"{figures['games']} games, {figures['positions']:,} positions, "
        f"{figures['evaluations']:,} evaluations, batches {figures['batch_fill']:.1%} full"
    )
    return figures


def on_the_cpu(options: dict[str, Any]) -> None:
    bare, start = BareSession(options["model"], options["batch_size"]), time.process_time()
    figures = play(**options, progress=bare.sample)
    seconds = time.process_time() - start - bare.cpu_seconds
    rate, bare_rate = figures["evaluations"] / seconds, bare.positions / bare.timed_seconds
    print(
        f"evaluations a CPU second: {rate:,.0f}, against the bare session's {bare_rate:,.0f} "
        f"at batch {bare.session.batch.capacity}: {rate / bare_rate:.1%}"
    )
    print(f"positions a CPU second: {figures['positions'] / seconds:,.1f}")


def on_a_simulated_card(options: dict[str, Any], milliseconds: float) -> None:
    accelerator = SimulatedAccelerator(
        load_network(options["model"]),
        batch_size=options["batch_size"] or SIMULATED_BATCH,
        seconds=milliseconds / 1000,
    )
    with mock.patch(
        "batchmate.training.selfplay.runner.Evaluator.for_job", return_value=accelerator
    ):
        play(**options)
    (device,) = accelerator.devices
    busy = device.busy_share(device.runs[0][0], device.runs[-1][0] + device.seconds)
    print(f"simulated, batch {device.batch_size} in {1000 * device.seconds:g} ms: busy {busy:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="by default the built-in network")
    parser.add_argument("--games", type=int, default=64)
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--max-plies", type=int, default=400)
    parser.add_argument("--batch-size", type=int, default=0)
    parser.add_argument(
        "--simulated", type=float, metavar="MS", help="on a SIMULATED card this slow"
    )
    options = vars(parser.parse_args())
    if milliseconds := options.pop("simulated"):
        on_a_simulated_card(options, milliseconds)
    else:
        on_the_cpu(options)


if __name__ == "__main__":
    main()
