"""Time and peak memory of the reader and the `data` commands, at one and ten times the data.

python -m benchmarks.data.scaling SAMPLE.binpack
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data.binpack import enlarge

READ = "import sys; from batchmate.data import Reader; sum(map(len, Reader(sys.argv[1])))"
TASKS = {
    "reader": ["-c", READ, "in.binpack"],
    "stats": ["-m", "batchmate", "data", "stats", "in.binpack"],
    "convert": ["-m", "batchmate", "data", "convert", "in.binpack", "out.binpack.zst"],
    "shuffle": ["-m", "batchmate", "data", "shuffle", "in.binpack", "--output", "out.binpack"],
}


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Return CPU seconds and peak megabytes."""
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    for output in folder.glob("out.*"):
        output.unlink()
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--mebibytes", type=int, default=48, help="of the smaller file")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as small_name, tempfile.TemporaryDirectory() as large_name:
        small, large = Path(small_name), Path(large_name)
        enlarge(options.sample, small / "in.binpack", options.mebibytes)
        with (large / "in.binpack").open("wb") as file:
            for _ in range(10):  # In pieces, as a child's peak memory starts at its parent's.
                with (small / "in.binpack").open("rb") as copy:
                    shutil.copyfileobj(copy, file)
        for task in options.tasks:
            (seconds, peak), (more_seconds, more_peak) = (
                measure(TASKS[task], folder) for folder in (small, large)
            )
            print(
                f"{task}: {seconds:.1f} s and {peak:.0f} MB; with ten times the data "
                f"{more_seconds:.1f} s ({more_seconds / seconds:.1f} times) and {more_peak:.0f} MB"
            )


if __name__ == "__main__":
    main()
