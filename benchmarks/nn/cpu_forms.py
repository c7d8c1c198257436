"""The forms of a network on one CPU core, taking turns, against ONNX Runtime's plain fp32 graph."""

import argparse

import numpy as np

from batchmate import Evaluator
from batchmate.nn.evaluate_games import batch_seconds
from batchmate.nn.providers.cpu_session import CpuSession, open_cpu_runtime
from batchmate.nn.session import Session

ROUNDS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--batch-size", type=int, default=16)
    options = parser.parse_args()
    size = options.batch_size
    sessions: dict[str, Session] = {}
    for precision in ("fp32", "int8"):
        with Evaluator(options.model, provider="cpu", precision=precision, batch_size=size) as one:
            sessions[precision], network = one.sessions(1)[0], one.network
    sessions["plain"] = CpuSession(network, open_cpu_runtime(network, network.source), size)
    rounds = [[batch_seconds(each, size, 0) for each in sessions.values()] for _ in range(ROUNDS)]
    times = dict(zip(sessions, np.transpose(rounds), strict=True))
    for name, seconds in times.items():
        ratio = np.median(times["plain"] / seconds)
        print(f"{name}: {size / np.median(seconds):.0f} positions a second, {ratio:.2f} x plain")


if __name__ == "__main__":
    main()
