"""Memory, file handles and threads over a long run of self-play, with many games and shards."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile

import psutil

PARTS = 5
MOST_GROWTH = 1.05
# Short searches and small shards, so that minutes see as many games and files as days would.
CHURN = "--nodes 8 --max-plies 20 --shard-size 20 --parallel 16 --fast-share 0.5"


def watch(process: psutil.Popen) -> list[tuple[float, int, int]]:
    samples = []
    count_handles = process.num_handles if sys.platform == "win32" else process.num_fds
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            samples.append(
                (process.memory_info().rss / 1e6, count_handles(), process.num_threads())
            )
            process.wait(0.25)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to selfplay.")
    parser.add_argument("--games", default="20000")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "batchmate", "selfplay", *CHURN.split(), *flags, "--json"]
        command += ["--games", arguments.games, "--output", folder]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            samples = watch(process)
            figures = json.load(process.stdout)
    print(f"{figures['games']:,} games in {figures['shards']:,} shards; medians of each fifth:")
    size = len(samples) // PARTS
    parts = [samples[part * size : (part + 1) * size] for part in range(PARTS)]
    grown = []
    for column, name in enumerate(("resident MB", "file handles", "threads")):
        medians = [statistics.median(sample[column] for sample in part) for part in parts]
        print(f"{name:>12}:", *(f"{median:6.1f}" for median in medians))
        if medians[-1] > MOST_GROWTH * medians[1]:  # The first part holds the start-up.
            grown.append(name)
    sys.exit(f"not flat: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
