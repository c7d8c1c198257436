"""Averages a trained network's weights with those that its training began from.

python -m batchmate.training.average_weights START TRAINED --start-share 0.3 --output FILE

Training on new labels alone forgets some of what the old ones taught, and this brings part back.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from batchmate.common.errors import BatchmateError, ModelError
from batchmate.common.files import atomic_write
from batchmate.common.outputs import refuse_input
from batchmate.nn.network import load_network
from batchmate.nn.onnx.precision import parse_model


def average_weights(start: Path, trained: Path, start_share: float, output: Path) -> None:
    refuse_input(output, [start, trained])
    earlier, model = (parse_model(load_network(path).source) for path in (start, trained))
    if _layout(earlier) != _layout(model):
        raise ModelError(f"{start} and {trained} are not of one architecture")
    for old, new in zip(earlier.graph.initializer, model.graph.initializer, strict=True):
        before, after = numpy_helper.to_array(old), numpy_helper.to_array(new)
        mean = start_share * before.astype(np.float64) + (1 - start_share) * after
        mean = mean.round() if np.issubdtype(after.dtype, np.integer) else mean
        new.CopyFrom(numpy_helper.from_array(mean.astype(after.dtype), new.name))
    with atomic_write(output) as file:
        file.write(model.SerializeToString())


def _layout(model: onnx.ModelProto) -> list[tuple[str, list[int]]]:
    return [(weights.name, list(weights.dims)) for weights in model.graph.initializer]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=Path)
    parser.add_argument("trained", type=Path)
    parser.add_argument("--start-share", type=float, required=True, help="from 0 to 1")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args(arguments)
    if not 0 <= options.start_share <= 1:
        parser.error("--start-share must be from 0 to 1")
    try:
        average_weights(options.start, options.trained, options.start_share, options.output)
    except (BatchmateError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
