"""From the reader's records to the tensors that a network and its loss take."""

import threading

import numpy as np
import torch

from batchmate.data.binpack.chunks import USUAL_UNIT
from batchmate.data.loader.reader import Records, Visits
from batchmate.data.loader.records import known_results
from batchmate.data.loader.samples import fill, policy_targets
from batchmate.data.scores import values_of
from batchmate.nn.score_curve import LogisticCurve
from batchmate.training.networks.architecture import Architecture, Tensors
from batchmate.training.trainer.settings import NetworkSettings


class SampleEncoder:
    """It is the reader's `transform`, so any thread may call it.

    A sample's `result` is NaN where the game was not played out.
    """

    def __init__(self, network: Architecture, settings: NetworkSettings) -> None:
        assert settings.score_scale
        self._network, self._curve = network, LogisticCurve(settings.score_scale)
        self._unit = np.float32(settings.unit or USUAL_UNIT)
        self._capacity = settings.batch_size
        self._local = threading.local()

    def __call__(self, records: Records, visits: Visits | None = None) -> Tensors:
        if not hasattr(self._local, "batch") or self._local.batch.capacity < len(records):
            self._local.batch = self._network.new_batch(max(self._capacity, len(records)))
        counts, best = fill(self._local.batch, records)
        units = np.where(records["unit"] > 0, records["unit"], self._unit)
        arrays = self._network.inputs(self._local.batch) | {
            "counts": counts,
            "best": best,
            "expected": (1 + values_of(records["score"], units, self._curve)) / 2,
            "result": np.where(known_results(records), records["result"], np.float32("nan")),
        }
        if visits is not None and visits.size:
            arrays["policy"] = policy_targets(records, visits, int(counts.max()))
        return {name: torch.from_numpy(array) for name, array in arrays.items()}
