"""Recognises a tree model that `batchmate train` wrote."""

from functools import partial

from batchmate.common.errors import ModelError
from batchmate.nn.families.family import Encoding, Signature
from batchmate.nn.score_curve import LogisticCurve

FORMAT_KEY = "batchmate.tree_format"
FORMAT = "1"


def recognise(signature: Signature) -> Encoding | None:
    version = signature.metadata.get(FORMAT_KEY)
    if version is None:
        return None
    if version != FORMAT:
        raise ModelError(f"tree format {version!r} needs a later version of Batchmate")
    from batchmate.nn.families.trees.encoding import TreeBatch
    from batchmate.nn.families.trees.features import FEATURES

    inputs = [(tensor.name, tensor.shape[1:]) for tensor in signature.inputs]
    output = signature.output("wdl", 3) or signature.output("value", 1)
    if not output or inputs != [("features", (len(FEATURES),))]:
        raise ModelError(f"a tree model takes features (N, {len(FEATURES)}) and gives value or wdl")
    return Encoding(
        family="trees",
        new_batch=partial(TreeBatch, output=output.name),
        outputs=(output.name,),
        auxiliary=("wdl",) if output.name == "wdl" else (),
        score_curve=LogisticCurve(),
        cpu_batch_size=32,
        varying_shapes=True,  # which keeps it in fp32, all that the operator has
    )
