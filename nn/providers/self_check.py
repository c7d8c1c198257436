"""Proves a session against the CPU's answers in fp32."""

from collections.abc import Sequence

import numpy as np

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.answers import Answer, ask
from batchmate.nn.network import Network
from batchmate.nn.providers.cpu_session import open_cpu_session
from batchmate.nn.session import Session

# A level opening, and a middlegame in which Black has a queen to spare.
PROBES = (
    Game(moves=["e2e4", "c7c5", "g1f3", "d7d6"]),
    Game("r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R1B2RK1 w - - 3 10", ["c4d5"]),
)
# In q, the chance of a draw or a prior. NVIDIA's cards multiply fp32 as 19-bit numbers.
TOLERANCES = {"fp32": 0.02, "fp16": 0.05}


class SelfCheck:
    def __init__(self, network: Network) -> None:
        self._expected: list[list[float]] = cache.remembered(
            cache.key(network.digest, "answers"),
            lambda: [_numbers(answer) for answer in ask(open_cpu_session(network), PROBES)],
        )

    def prove(self, session: Session, precision: str, sizes: Sequence[int]) -> None:
        """Raise ModelError unless every slot is right, at each of those batch sizes."""
        for size in sizes:
            first, second = (ask(session, [game] * size) for game in PROBES)
            # A CUDA graph that replays old buffers gives one answer to everything.
            if (
                first[0].q == second[0].q
                and abs(self._expected[0][0] - self._expected[1][0]) > 2e-3
            ):
                raise ModelError("it gave the same value to two different positions")
            for answers, expected in zip((first, second), self._expected, strict=True):
                error = np.abs(np.array([_numbers(answer) for answer in answers]) - expected).max()
                if error > TOLERANCES[precision]:
                    raise ModelError(f"its answer differs from the CPU's by {error:.2g}")


def _numbers(answer: Answer) -> list[float]:
    by_move = answer.priors[np.argsort(answer.moves)]
    return [answer.q, answer.draw, *by_move.tolist()]
