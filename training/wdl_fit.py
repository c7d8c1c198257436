"""Fits a network's `WdlModel` to the games of a match, and checks it against those of another.

python -m batchmate.training.wdl_fit NETWORK GAMES.pgn... --output FILE
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError

from batchmate.common.errors import BatchmateError, DataError
from batchmate.common.outputs import refuse_input
from batchmate.data import DataSet, Reader, to_fens
from batchmate.data.loader.records import known_results
from batchmate.nn.onnx.metadata import save_with_metadata
from batchmate.nn.score_curve import Floats
from batchmate.nn.wdl_model import KNOTS, WDL_MODEL_KEY, WdlModel, material_of

LARGEST_SCORE = 600  # Beyond it, one freak game would outweigh all the rest.


class Observations(NamedTuple):
    """One for each scored move, seen by its mover."""

    centipawns: Floats
    material: Floats
    outcomes: Floats  # 0 for a win, 1 for a draw and 2 for a loss


class CalibrationBin(NamedTuple):
    """The cases in which a win, a draw or a loss was given a chance within one tenth."""

    cases: int
    predicted: float
    real: float


def read_observations(games: Sequence[Path]) -> Observations:
    """From the PGN files of `batchmate match`."""
    reader = Reader([DataSet(path) for path in games], shuffle=False)
    batches = [batch[known_results(batch)] for batch in reader]
    if not any(map(len, batches)):
        raise DataError("no finished game has moves with scores")
    records = np.concatenate(batches)
    material = [sum(material_of(fen)) for fen in to_fens(records)]
    return Observations(*np.array([records["score"], material, 1 - records["result"]], np.float64))


def fit(observations: Observations) -> WdlModel:
    """The model under which the outcomes are likeliest."""
    rows = torch.tensor(np.array(observations))
    scores, material, outcomes = rows[:, rows[0].abs() <= LARGEST_SCORE]
    shares = torch.tensor(np.array([np.interp(material, KNOTS, row) for row in np.eye(len(KNOTS))]))
    logs = torch.tensor([[100.0], [50.0]]).double().log().repeat(1, len(KNOTS)).requires_grad_()
    optimiser = torch.optim.LBFGS([logs], max_iter=200, line_search_fn="strong_wolfe")

    def surprise() -> torch.Tensor:
        optimiser.zero_grad()
        middle, spread = (1 + logs.exp()) @ shares
        win, loss = (((sign * scores - middle) / spread).sigmoid() for sign in (1, -1))
        chances = torch.stack([win, 1 - win - loss, loss]).gather(0, outcomes.long()[None])
        mean = -(chances + 1e-9).log().mean()
        torch.autograd.backward(mean)
        return mean

    optimiser.step(surprise)  # type: ignore[no-untyped-call]
    return WdlModel(*(1 + logs.exp()).tolist())


def calibration(model: WdlModel, observations: Observations) -> dict[int, CalibrationBin]:
    """By tenth, from 0 to 9; one with no cases is left out."""
    chances = model.chances(observations.centipawns, observations.material)
    happened = np.arange(3)[:, None] == observations.outcomes
    tenths = np.minimum(chances * 10, 9).astype(int)
    return {
        tenth: CalibrationBin(int(within.sum()), chances[within].mean(), happened[within].mean())
        for tenth in range(10)
        if (within := tenths == tenth).any()
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Stores a model of win, draw and loss in a network."
    )
    parser.add_argument("network", type=Path)
    parser.add_argument("games", type=Path, nargs="+", help="of that network against itself")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args(arguments)
    try:
        refuse_input(options.output, [options.network, *options.games])
        network, fitted = onnx.load(options.network), fit(read_observations(options.games))
        save_with_metadata(network, {WDL_MODEL_KEY: str(fitted)}, options.output)
    except (BatchmateError, OSError, DecodeError) as error:
        sys.exit(str(error))
    sys.stdout.write(f"{WDL_MODEL_KEY}: {fitted}\n")


if __name__ == "__main__":
    main()
