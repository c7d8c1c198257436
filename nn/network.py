"""A network file of any family, ready to be given to ONNX Runtime."""

import importlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from batchmate.common.errors import ModelError
from batchmate.nn.cache import content_of
from batchmate.nn.encoding.batch import Batch
from batchmate.nn.families.crazyara.folder import choose_file
from batchmate.nn.families.family import Encoding, Signature, Tensor
from batchmate.nn.families.lc0.input_format import check_input_format
from batchmate.nn.model_file import read_model
from batchmate.nn.score_curve import ScoreCurve, stated_curve
from batchmate.nn.wdl_model import WdlModel, stated_wdl_model

# Each has `recognise(signature) -> Encoding | None`. The first to answer gets the file.
FAMILIES = [
    "batchmate.nn.families.native.family",
    "batchmate.nn.families.trees.family",
    "batchmate.nn.families.lc0.family",
    "batchmate.nn.families.crazyara.family",
    "batchmate.nn.families.custom.family",
]


@dataclass(frozen=True)
class Network:
    path: Path
    digest: str  # SHA-256 of the user's file
    source: Path | bytes = field(repr=False)  # an ONNX model in fp32 or int8
    signature: Signature
    encoding: Encoding

    @property
    def family(self) -> str:
        return self.encoding.family

    @property
    def metadata(self) -> Mapping[str, str]:
        return self.signature.metadata

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.signature.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.signature.outputs

    @property
    def auxiliary(self) -> tuple[str, ...]:
        return self.encoding.auxiliary

    @property
    def score_curve(self) -> ScoreCurve:
        with blaming(self.path):
            return stated_curve(self.metadata) or self.encoding.score_curve

    @property
    def wdl_model(self) -> WdlModel | None:
        with blaming(self.path):
            return stated_wdl_model(self.metadata)

    @property
    def fixed_batch_size(self) -> int | None:
        """The one number of positions that the file can run, if it is of that kind."""
        rows = self.inputs[0].shape[0]
        return rows if isinstance(rows, int) and not self.encoding.varying_shapes else None

    @property
    def cpu_batch_size(self) -> int:
        """Not measured, so that searches repeat. A large network would take seconds over 16."""
        weights = self.signature.weight_count
        by_size = 16 if weights < 2e6 else 8 if weights < 50e6 else 2
        return self.fixed_batch_size or self.encoding.cpu_batch_size or by_size

    @property
    def suits_a_gpu(self) -> bool:
        """Whether `auto` gives each of a cluster's workers a GPU, and so limits how many can run.

        A native network is so quick on a core that it is better served by all of the cores.
        """
        return self.encoding.gpu_form is not None and self.family != "native"

    def new_batch(self, capacity: int) -> Batch:
        return self.encoding.new_batch(capacity)

    def describe(self) -> list[str]:
        return [
            f"model: {self.path} ({self.family})",
            f"inputs: {', '.join(map(str, self.inputs))}",
            f"outputs: {', '.join(map(str, self.outputs))}",
            f"auxiliary outputs: {', '.join(self.auxiliary) or 'none'}",
        ]


def load_network(model: str | os.PathLike[str] | None, batch_size: int = 0) -> Network:
    """None is the built-in network. `batch_size` matters only for choosing a file in a folder."""
    path = Path(
        str(resources.files("batchmate.model") / "default.onnx") if model is None else model
    )
    with blaming(path):
        if path.is_dir():
            path = choose_file(path, batch_size)
    with blaming(path):
        digest, source, signature = read_model(path)
        encoding = recognise(signature)
        if encoding.family == "lc0":
            check_input_format(digest, source, signature, encoding)
        if encoding.migrate:
            source = encoding.migrate(content_of(source))
        return Network(path, digest, source, signature, encoding)


def recognise(signature: Signature) -> Encoding:
    for module in FAMILIES:
        encoding: Encoding | None = importlib.import_module(module).recognise(signature)
        if encoding:
            return encoding
    inputs, outputs = (
        ", ".join(map(str, ports)) for ports in (signature.inputs, signature.outputs)
    )
    raise ModelError(
        f"not a chess network of a known family: it takes {inputs} and gives {outputs}"
    )


@contextmanager
def blaming(path: Path, preface: str = "") -> Iterator[None]:
    """Make every failure inside a ModelError that starts with the file's name."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {preface}{cause(error, path)}") from None
    except OSError as error:
        raise ModelError(f"{path}: {preface}{error.strerror or error}") from None


def cause(error: Exception, path: Path) -> str:
    """The error as one line, without the name of the file."""
    return " ".join(str(error).removeprefix(f"{path}: ").split())
