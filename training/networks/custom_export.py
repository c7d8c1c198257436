"""`batchmate.export`: a user's PyTorch module as an ONNX file that the engine runs."""

import copy
import logging
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from batchmate.common.errors import ModelError
from batchmate.common.files import atomic_write
from batchmate.nn.evaluate_games import ask
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.families.custom.family import FORMAT, FORMAT_KEY, PLANES
from batchmate.nn.families.custom.function import SAMPLE_GAMES, FunctionSession, split_answer
from batchmate.nn.families.custom.positions import Positions
from batchmate.nn.network import cause

TOLERANCE = 1e-3


class _WithContractOutputs(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        values, logits = split_answer(self.module(planes))
        if not isinstance(values, Tensor):
            raise ModelError("the module must return a tensor of values, or values and logits")
        values = values.unsqueeze(1) if values.dim() == 1 else values
        return (values,) if logits is None else (values, logits)


def export(module: nn.Module, path: str | os.PathLike[str]) -> None:
    """Write the file, if the engine then gets the module's own answers from it.

    The module takes the planes as float32, and returns what an `evaluate` function does, with any
    logits one for each move number. It is left as it is. A failure raises `BatchmateError`.
    """
    model = _WithContractOutputs(copy.deepcopy(module)).cpu().float().eval()

    def evaluate(positions: Positions) -> tuple[Any, Any]:
        values, logits = (*model(torch.from_numpy(positions.planes).float()), None)[:2]
        if logits is not None and logits.shape[1:] != (Positions.MOVE_COUNT,):
            shape = tuple(logits.shape)
            raise ModelError(f"the logits have the shape {shape}, not (N, {Positions.MOVE_COUNT})")
        return values, logits

    expected = ask(FunctionSession(evaluate, len(SAMPLE_GAMES)), SAMPLE_GAMES)
    content = _as_onnx(model)
    with tempfile.TemporaryDirectory() as folder:
        (trial := Path(folder, "trial.onnx")).write_bytes(content)
        try:
            # Batches of three and of one show a module that mixes its rows, or fixes their number.
            with Evaluator(trial, provider="cpu", batch_size=3) as evaluator:
                actual = ask(evaluator.sessions(1)[0], SAMPLE_GAMES)
        except ModelError as error:
            raise ModelError(f"the exported module does not run: {cause(error, trial)}") from None
    difference = max(
        max(abs(ours.q - its.q), abs(ours.draw - its.draw), np.abs(ours.priors - its.priors).max())
        for ours, its in zip(actual, expected, strict=True)
    )
    if difference > TOLERANCE:
        raise ModelError(
            f"the exported module's answers differ from its own by {difference:.2g}; "
            "an answer must depend on its position alone"
        )
    with atomic_write(Path(path)) as file:
        file.write(content)


def _as_onnx(model: nn.Module) -> bytes:
    planes = torch.zeros(2, Positions.PLANE_COUNT, 8, 8)
    values, *logits = model(planes)
    names = ["wdl" if values.shape[1] == 3 else "value", *["policy"] * len(logits)]
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It lists the operators of packages that are not installed.
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                model,
                (planes,),
                input_names=[PLANES],
                output_names=names,
                dynamic_shapes=({0: "N"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise ModelError(f"PyTorch cannot export the module: {reason}") from error
    finally:
        logger.setLevel(level)
    proto = program.model_proto
    proto.metadata_props.add(key=FORMAT_KEY, value=FORMAT)
    for node in proto.graph.node:
        del node.metadata_props[:]  # They hold the paths and lines of the user's source.
    content: bytes = proto.SerializeToString()
    return content
