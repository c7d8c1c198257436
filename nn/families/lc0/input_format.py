"""Tells from a network's answers whether it takes Lc0's first input format.

`lc0 leela2onnx` does not record the format, and a network that is fed another still plays, only
worse. Nearly all have the first, and only that one says in planes 106 and 107 whether the opponent
may castle. The others leave those at zero, so their networks never learn what they mean.
"""

from pathlib import Path

import numpy as np
import onnxruntime

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn import cache
from batchmate.nn.encoding import slots
from batchmate.nn.families.family import Encoding, Signature
from batchmate.nn.families.lc0.family import INPUT_FORMAT_KEY

TRAINED_HERE = "batchmate.architecture"  # in the metadata; `train` uses the first format

# Black's king badly wants to castle, and {} stands for its right to.
EXPOSED_KINGS = (
    "rn1qk2r/pp3ppp/2pbb3/2Pp4/3Pn3/2N2N1P/PP3PP1/R1BQKB1R w KQ{} - 1 9",
    "r1b1kb1r/pp2npp1/5n1p/q2P4/4Q3/2N5/PP2BPPP/R1B1K1NR w KQ{} - 3 13",
    "r3kb1r/pppn1ppp/5n2/8/1q6/1N6/PPP1BPPP/R1BQK2R w KQ{} - 2 11",
    "r1bqk2r/p1p2ppp/1pnp1n2/8/2P1P3/2PQ1N2/P3BPPP/R1B1K2R w KQ{} - 0 10",
    "rnb1k2r/pp2qppp/1b6/8/4N3/2P2N2/PP3PPP/R1BQK2R w KQ{} - 1 11",
    "r1bqkb1r/1pp2ppp/2n2n2/p2p4/2PP1B2/2N2N2/PP3PPP/R2QKB1R w KQ{} - 0 9",
)
LEAST_WORTH = 0.02  # of that right, in q; trained networks give it from 0.03 to 0.16


def check_input_format(
    digest: str, source: Path | bytes, signature: Signature, encoding: Encoding
) -> None:
    """Raise ModelError unless the file states its format or answers as one of the first does."""
    if INPUT_FORMAT_KEY in signature.metadata or TRAINED_HERE in signature.metadata:
        return

    def knows_castling() -> bool:
        fens = [fen.format(rights) for fen in EXPOSED_KINGS for rights in ("", "kq")]
        worth = -np.diff(np.reshape(_values(fens, source, signature, encoding), (-1, 2)))
        return bool(worth.mean() > LEAST_WORTH and (worth <= 0).sum() <= 1)

    if not cache.remembered(cache.key(digest, "first input format"), knows_castling):
        raise ModelError(
            "it does not record its input format, and does not answer as a network of Lc0's usual "
            "one does; load the .pb.gz that it was made from, or put the format's number in its "
            f"metadata as {INPUT_FORMAT_KEY}"
        )


def _values(
    fens: list[str], source: Path | bytes, signature: Signature, encoding: Encoding
) -> list[float]:
    (planes,) = signature.inputs
    rows = planes.shape[0] if isinstance(planes.shape[0], int) else len(fens)
    batch, values = encoding.new_batch(rows), []
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    for start in range(0, len(fens), rows):
        slots.clear(batch)
        counts = [len(slots.add_game(batch, Game(fen))) for fen in fens[start : start + rows]]
        batch.prepare(rows)
        tensors = batch.tensors(rows)
        try:
            if not start:
                runtime = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
            outputs = runtime.run(encoding.outputs, {planes.name: tensors[planes.name]})
            for name, output in zip(encoding.outputs, outputs, strict=True):
                tensors[name][:] = output
        except Exception as error:  # Its exceptions have no closer base class.
            raise ModelError(str(error)) from None
        for slot, count in enumerate(counts):
            if not (answer := slots.read_slot(batch, slot, count)):
                raise ModelError(f"its output is not a number for {fens[start + slot]}")
            values.append(answer[0])
    return values
