"""Saving a network with more metadata, such as tuned constants or a model of its chances."""

from collections.abc import Mapping
from pathlib import Path

import onnx

from batchmate.common.files import atomic_write


def save_with_metadata(model: onnx.ModelProto, added: Mapping[str, str], path: Path) -> None:
    kept = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, {**kept, **added})
    with atomic_write(path) as file:
        file.write(model.SerializeToString())
