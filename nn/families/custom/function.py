"""A Python function as a network, and the session that calls it."""

import hashlib
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.evaluate_games import ask
from batchmate.nn.families.custom.encoding import PLANE_COUNT, FunctionBatch
from batchmate.nn.families.custom.family import CURVE, FAMILY, PLANES
from batchmate.nn.families.custom.positions import Positions
from batchmate.nn.families.family import Encoding, Signature, Tensor
from batchmate.nn.network import Network
from batchmate.nn.session import Session

Evaluate: TypeAlias = Callable[[Positions], Any]

BATCH_SIZE = 64
SAMPLE_GAMES = (
    Game(moves=["e2e4"]),
    Game("r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R1B2RK1 w - - 3 10"),
    Game("r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 30"),
    Game("8/5pk1/6p1/8/3R4/6P1/5PK1/8 b - - 40 60"),
)


class FunctionSession(Session):
    batch: FunctionBatch

    def __init__(self, evaluate: Evaluate, capacity: int) -> None:
        super().__init__(FunctionBatch(capacity))
        self._evaluate = evaluate

    def run(self) -> None:
        """The function's own exceptions pass through as they are."""
        if self.batch.size:
            values, logits = split_answer(self._evaluate(Positions(self.batch)))
            self.batch.answer(as_floats(values), None if logits is None else as_floats(logits))


@dataclass(frozen=True)
class FunctionNetwork(Network):
    evaluate: Evaluate


def function_network(evaluate: Evaluate) -> FunctionNetwork:
    if not callable(evaluate):
        raise TypeError(f"evaluate must be callable, not {type(evaluate).__name__}")
    encoding = Encoding(
        family=FAMILY,
        new_batch=FunctionBatch,
        outputs=(),
        score_curve=CURVE,
        cpu_batch_size=BATCH_SIZE,
    )
    signature = Signature((Tensor(PLANES, "uint8", ("N", PLANE_COUNT, 8, 8)),), (), {})
    name = getattr(evaluate, "__name__", type(evaluate).__name__)
    return FunctionNetwork(Path(name), "", b"", signature, encoding, evaluate)


def identified_network(evaluate: Evaluate) -> FunctionNetwork:
    """A function has no file to hash, so a job knows it again by a few of its answers."""
    answers = ask(FunctionSession(evaluate, len(SAMPLE_GAMES)), SAMPLE_GAMES)
    numbers = np.concatenate([[each.q, each.draw, *each.priors] for each in answers])
    digest = hashlib.sha256(np.rint(1000 * numbers).astype("<i4").tobytes()).hexdigest()
    return replace(function_network(evaluate), digest=digest)


def split_answer(answer: Any) -> tuple[Any, Any]:
    """The values, and the logits or None."""
    is_pair = isinstance(answer, tuple) and len(answer) == 2 and not np.isscalar(answer[0])
    return answer if is_pair else (answer, None)


def as_floats(array: Any) -> NDArray[np.float32]:
    if hasattr(array, "detach"):  # PyTorch's tensors do not leave a device by themselves.
        array = array.detach().float().cpu().numpy()
    try:
        if array is not None:
            return np.atleast_1d(np.asarray(array, np.float32))
    except (TypeError, ValueError):
        pass
    raise ModelError(f"the model must return values, or values and logits: {reprlib.repr(array)}")
