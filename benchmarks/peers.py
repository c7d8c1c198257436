"""Talks UCI to another engine, so that it can be measured in the same run."""

import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Sequence
from typing import Self

STOCKFISH = shutil.which("stockfish", path=os.environ.get("PATH", "") + os.pathsep + "/usr/games")
LC0_FLAGS = ["--threads=1", "--smart-pruning-factor=0", "--max-prefetch=0"]


class Peer:
    def __init__(self, command: Sequence[str]) -> None:
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            bufsize=1,
        )

    def send(self, *lines: str) -> None:
        print(*lines, sep="\n", file=self.process.stdin)

    def ask(self, line: str, answer: str) -> list[str]:
        """Send `line`, and return what is printed up to and with the line that starts `answer`."""
        self.send(line)
        lines = []
        for reply in self.process.stdout:
            lines.append(reply.strip())
            if reply.startswith(answer):
                return lines
        raise EOFError(f"{self.process.args[0]} ended without saying {answer}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.communicate("quit\n")


def describe_ratios(rates: Sequence[float], baselines: Sequence[float]) -> str:
    """For two engines that took turns."""
    ratios = [rate / baseline for rate, baseline in zip(rates, baselines, strict=True)]
    return (
        f"{statistics.median(rates):,.0f} against {statistics.median(baselines):,.0f}, "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def search_rate(engine: Peer, fen: str, nodes: int) -> float:
    """The nodes a second that the engine reports for a fresh search."""
    engine.send("ucinewgame", f"position fen {fen}")
    engine.ask("isready", "readyok")
    report = " ".join(engine.ask(f"go nodes {nodes}", "bestmove"))
    return float(re.findall(r" nps (\d+)", report)[-1])
