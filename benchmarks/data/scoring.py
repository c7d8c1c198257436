"""How close `score` comes to its session's speed.

python -m benchmarks.data.scoring [bare] [devices]
"""

import argparse
import tempfile
import time
from pathlib import Path

from batchmate import Evaluator
from batchmate.board.game import Game
from batchmate.data import DataSet
from batchmate.data.scoring.score import score
from batchmate.data.scoring.settings import ScoringSettings
from batchmate.nn.encoding import slots
from batchmate.nn.network import load_network
from batchmate.nn.score_curve import TangentCurve
from benchmarks.nn.simulated_accelerator import SimulatedAccelerator

SHARED = Path(__file__).parents[3] / "shared" / "data"
MAIA = SHARED / "networks" / "maia-1900.pb.gz"
SMALL = SHARED / "binpack" / "small.binpack"


def against_the_bare_session(positions: int = 1024, rounds: int = 15) -> None:
    evaluator = Evaluator(MAIA, provider="cpu", precision="fp32")
    (bare,), size = evaluator.sessions(1), evaluator.batch_size
    for _ in range(size):
        slots.add_game(bare.batch, Game())
    bare.run()
    # With no unit, each short run would begin by measuring one on 8,192 positions.
    data, ours, theirs = DataSet(SMALL, unit=208), 0.0, 0.0
    for _ in range(rounds):
        began = time.perf_counter()
        for _ in range(positions // size):
            bare.run()
        middle = time.perf_counter()
        score(evaluator, [data], ScoringSettings(TangentCurve(), limit=positions))
        ours, theirs = ours + time.perf_counter() - middle, theirs + middle - began
    total = positions * rounds
    print(f"score {total / ours:.0f} a second, bare session {total / theirs:.0f}")
    print(f"maia-1900, batch {size}: score / bare = {theirs / ours:.3f} (mark 0.90)")


def on_simulated_devices() -> None:
    for size, seconds in ((16, 0.0008), (256, 0.0013)):
        cards = SimulatedAccelerator(
            load_network(MAIA), batch_size=size, seconds=seconds, devices=2
        )
        positions = round(2 * 5 * size / seconds)
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "rescored.binpack")
            score(
                cards,
                [DataSet(SMALL)] * 8,
                ScoringSettings(TangentCurve(), limit=positions),
                output,
            )
        start = min(device.runs[0][0] for device in cards.devices)
        end = max(device.runs[-1][0] for device in cards.devices)
        shares = " and ".join(f"{device.busy_share(start, end):.1%}" for device in cards.devices)
        print(f"simulated, batch {size} in {seconds * 1000} ms: busy {shares} (mark 90%)")


PARTS = {
    "bare": against_the_bare_session,
    "devices": on_simulated_devices,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
