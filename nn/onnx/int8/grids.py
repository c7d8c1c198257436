"""Chooses the integers that stand for a layer's values and for its weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchmate.nn.onnx.int8.calibration import Statistics

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, and saturates.
# 2 * 255 * 64 still fits, so every CPU gets the same result.
MAX_WEIGHT = 64
DAMPING = 0.01
HEADROOM = 1.2  # for positions unlike those of the calibration


class Grid(NamedTuple):
    """A value is `steps[channel] * (byte - zero)`."""

    steps: NDArray[np.float64]
    zero: np.uint8


def value_grid(statistics: Statistics, *, meets_weights: bool) -> Grid:
    """A small channel gets finer steps, but before a layer only by the root of its smallness.

    Finer steps make its weights smaller, and so coarser; this shares the loss between the two
    (SmoothQuant, Xiao et al. 2022).
    """
    reach = np.maximum(statistics.high, -statistics.low)
    reach = np.maximum(reach, max(reach.max() / 100, 1e-6)) ** (0.5 if meets_weights else 1)
    below, above = (-statistics.low / reach).max(), max((statistics.high / reach).max(), 1e-6)
    return Grid(
        reach * (below + above) * HEADROOM / 255, np.uint8(round(255 * below / (below + above)))
    )


def input_grid(statistics: Statistics, weights: NDArray[np.float32]) -> Grid:
    """Most input planes hold 0 or 1. Each must be exact, even if calibration never saw it set.

    A counter has large values and so tiny weights. The other planes get finer steps, which shrinks
    their weights, until the counter's are of the same size and no longer round to nothing.
    """
    zero = 128 if statistics.low.any() else 0
    most_levels = (255 - zero) / np.maximum(np.maximum(statistics.high, -statistics.low), 1)
    sizes = np.abs(weights).max(axis=(0, 2, 3)) + 1e-12
    levels = np.minimum(most_levels, (most_levels * sizes.max() / sizes).min())
    return Grid(1 / np.where(levels >= 1, np.floor(levels), levels), np.uint8(zero))


def round_weights(
    weights: NDArray[np.float32], bias: NDArray[np.float32], inputs: Statistics, grid: Grid
) -> tuple[NDArray[np.int8], NDArray[np.float64], NDArray[np.float64]]:
    """The integer weights for inputs on `grid`, their scale for each output, and the new bias."""
    exact = weights.reshape(*weights.shape[:2], -1) * grid.steps[:, None]
    scales = np.maximum(np.abs(exact).max(axis=(1, 2)), 1e-12) / MAX_WEIGHT
    exact /= scales[:, None, None]
    rounded = _round_in_turn(exact, inputs.covariance / np.outer(grid.steps, grid.steps))
    mean_error = (rounded - exact).sum(axis=2) @ (inputs.mean / grid.steps) * scales
    return rounded.astype(np.int8).reshape(weights.shape), scales, bias - mean_error


def _round_in_turn(
    exact: NDArray[np.float64], covariance: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each channel's rounding error is made up for by later channels that vary along with it.

    This is GPTQ (Frantar et al. 2022), applied to each of a kernel's cells by itself.
    """
    channels = len(covariance)
    damped = covariance + np.eye(channels) * (DAMPING * covariance.diagonal().mean() + 1e-6)
    spread = np.linalg.cholesky(np.linalg.inv(damped))
    rounded = np.moveaxis(exact, 1, 0).reshape(channels, -1).copy()
    errors = np.empty_like(rounded)
    for channel in range(channels):
        wanted = rounded[channel] - spread[channel, :channel] @ errors[:channel]
        rounded[channel] = np.clip(np.rint(wanted), -MAX_WEIGHT, MAX_WEIGHT)
        errors[channel] = (wanted - rounded[channel]) / spread[channel, channel]
    return np.moveaxis(rounded.reshape(channels, len(exact), -1), 0, 1)
