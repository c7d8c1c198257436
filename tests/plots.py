"""Reading back what a plot shows."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread


@contextmanager
def saved_plots():
    """Yields a dictionary that gets each figure's axes as it is saved, by its y label."""
    found, save = {}, Figure.savefig

    def keep(figure, *arguments, **options):
        found[figure.axes[0].get_ylabel()] = figure.axes[0]
        save(figure, *arguments, **options)

    with mock.patch.object(Figure, "savefig", keep):
        yield found


def series_in(axes, path):
    """Each legend entry's points, having checked that the picture at `path` is inked at them."""
    picture, series = imread(path)[::-1, :, :3], {}
    for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
        points = getattr(handle, "lines", [handle])[0].get_xydata()
        for x, y in axes.transData.transform(points).round().astype(int):
            # Axes, grid and text are grey.
            assert np.ptp(picture[y - 2 : y + 3, x - 2 : x + 3], axis=2).max() > 0.3, label
        series[label] = dict(points.tolist())
    return series
