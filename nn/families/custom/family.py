"""Recognises an ONNX file that keeps the plain contract of docs/library.md."""

from functools import partial
from typing import Any

from batchmate.common.errors import ModelError
from batchmate.nn.encoding.packed_planes import expand_planes
from batchmate.nn.families.custom.encoding import MOVE_COUNT, PLANE_COUNT, CustomBatch
from batchmate.nn.families.family import Encoding, GpuForm, Signature
from batchmate.nn.score_curve import LogisticCurve

FAMILY = "custom"
FORMAT_KEY = "batchmate.custom_format"  # Other frameworks need not write it.
FORMAT = "1"
PLANES = "planes"
CURVE = LogisticCurve()


def recognise(signature: Signature) -> Encoding | None:
    if [tensor.name for tensor in signature.inputs] != [PLANES]:
        return None
    if (version := signature.metadata.get(FORMAT_KEY, FORMAT)) != FORMAT:
        raise ModelError(f"custom format {version!r} needs a later version of Batchmate")
    (planes,) = signature.inputs
    if (planes.dtype, planes.shape[1:]) != ("float32", (PLANE_COUNT, 8, 8)):
        raise ModelError(
            f"the input {planes} of {planes.dtype} should be (N, {PLANE_COUNT}, 8, 8) of float32"
        )
    value = signature.output("wdl", 3) or signature.output("value", 1)
    if not value:
        raise ModelError("a model on `planes` needs the output value (N, 1) or wdl (N, 3)")
    outputs = tuple(each.name for each in (value, signature.output("policy", MOVE_COUNT)) if each)
    names: dict[str, Any] = {name: name for name in outputs}
    new_batch = partial(CustomBatch, **names)
    return Encoding(
        family=FAMILY,
        new_batch=partial(new_batch, planes=PLANES),
        gpu_form=GpuForm(new_batch, expand_planes),
        outputs=outputs,
        auxiliary=("wdl",) if "wdl" in outputs else (),
        score_curve=CURVE,
    )
