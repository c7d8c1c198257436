"""Recognises a network that `batchmate train` wrote."""

from functools import partial

from batchmate.common.errors import ModelError
from batchmate.nn.families.family import Encoding, GpuForm, Signature
from batchmate.nn.families.native.encoding import NativeBatch
from batchmate.nn.families.native.gpu_form import sum_in_floats
from batchmate.nn.families.native.migration import add_zero_rows
from batchmate.nn.score_curve import LogisticCurve

FORMAT_KEY = "batchmate.native_format"
FORMAT = "2"
MIGRATIONS = {"1": add_zero_rows}
INPUTS = ("pieces", "present", "summary", "moves", "tactics")
OUTPUTS = ("wdl", "policy")


def recognise(signature: Signature) -> Encoding | None:
    version = signature.metadata.get(FORMAT_KEY)
    if version is None:
        return None
    if version != FORMAT and version not in MIGRATIONS:
        raise ModelError(f"native format {version!r} needs a later version of Batchmate")
    inputs = tuple(tensor.name for tensor in signature.inputs)
    outputs = tuple(tensor.name for tensor in signature.outputs)
    if (inputs, outputs) != (INPUTS, OUTPUTS):
        raise ModelError(f"a native network's tensors are {', '.join(INPUTS + OUTPUTS)}")
    return Encoding(
        family="native",
        new_batch=NativeBatch,
        outputs=OUTPUTS,
        auxiliary=("wdl",),
        score_curve=LogisticCurve(),
        cpu_batch_size=32,
        # The squares of the trunk's sums, and the weights that they meet, are past fp16's range.
        gpu_form=GpuForm(
            partial(NativeBatch, full_width=True), sum_in_floats, precision_varies=False
        ),
        varying_shapes=True,
        migrate=MIGRATIONS.get(version),
    )
