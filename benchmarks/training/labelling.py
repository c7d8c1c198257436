"""The teacher's share of all the CPU time that `batchmate generate` uses, start-up included.

python -m benchmarks.training.labelling [--engine stockfish] [--positions 100000] [--workers N]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from batchmate.arena.client.driver import EngineSpec
from batchmate.common.cores import usable_cores


def cpu_seconds(command: list[str]) -> dict[tuple[int, str], float]:
    """Run `command`, and return what each process under it had used when last seen."""
    seconds = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as root:
        while root.poll() is None:
            with contextlib.suppress(psutil.Error):
                for process in (root, *root.children(recursive=True)):
                    times = process.cpu_times()
                    seconds[process.pid, process.exe()] = times.user + times.system
            time.sleep(0.2)
    if root.returncode:
        sys.exit("generate failed")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="stockfish")
    parser.add_argument("--positions", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=usable_cores())
    given = parser.parse_args()
    flags = vars(given) | {"depth": 5, "shard-size": -(-given.positions // given.workers)}
    command = [sys.executable, "-m", "batchmate", "generate"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = cpu_seconds(
            command + [f"--{k}={v}" for k, v in {**flags, "output": folder}.items()]
        )
    engine = Path(EngineSpec.parse(given.engine).command[0]).resolve()
    teacher = sum(used for (_, program), used in seconds.items() if Path(program) == engine)
    total = sum(seconds.values())
    print(f"{given.positions / total:.0f} positions a CPU second on {given.workers} workers")
    print(f"the teacher has {teacher:.1f} s of {total:.1f} s: {teacher / total:.1%} (mark 80%)")


if __name__ == "__main__":
    main()
