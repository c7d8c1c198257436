"""What a training run reads."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from batchmate.common.errors import OptionError
from batchmate.common.outputs import refuse_input
from batchmate.data import DataSet


@dataclass(frozen=True)
class TrainingInputs:
    training: Sequence[DataSet]
    validation: Sequence[DataSet] = ()
    init: Path | None = None

    def files(self) -> list[Path]:
        data = [file for each in (*self.training, *self.validation) for file in each.files]
        return [*data, self.init] if self.init else data

    def describe(self) -> dict[str, object]:
        """What the files' fingerprints leave unsaid."""
        return {
            role: [[len(each.files), each.weight, each.unit] for each in sets]
            for role, sets in (("data", self.training), ("validation_data", self.validation))
        }

    def check(self, output: Path, holdout: float) -> None:
        if self.validation and holdout:
            raise OptionError("give --validation-data or --holdout, not both")
        refuse_input(output, [Path(each.name) for each in (*self.training, *self.validation)])

    def anchored(self) -> "TrainingInputs":
        """The same files, for a worker that has another working folder."""
        training, validation = copy.deepcopy((self.training, self.validation))
        for each in (*training, *validation):
            each.files = [file.absolute() for file in each.files]
        return TrainingInputs(training, validation, self.init and self.init.absolute())
