"""How soon the engine answers, beside a bare Python start. Other flags go to the engine."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict

from benchmarks.peers import Peer

LAUNCHES = 10


def main() -> None:
    times = defaultdict(list)
    for _ in range(LAUNCHES):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", ""], check=True)
        launch = time.perf_counter()
        times["bare Python"].append(launch - start)
        with Peer([sys.executable, "-m", "batchmate", *sys.argv[1:]]) as engine:
            engine.ask("uci", "uciok")
            times["launch to uciok"].append(time.perf_counter() - launch)
            engine.ask("isready", "readyok")
            times["launch to readyok"].append(time.perf_counter() - launch)
            for name, line in [("go movetime 200", "go movetime 200"), ("stop", "stop")]:
                if line == "stop":
                    engine.ask("go infinite", "info depth")
                start = time.perf_counter()
                engine.ask(line, "bestmove")
                times[f"{name} to bestmove"].append(time.perf_counter() - start)
    for name, seconds in times.items():
        median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
        print(f"{name:28} median {median:6.1f} ms, worst {worst:6.1f} ms")


if __name__ == "__main__":
    main()
