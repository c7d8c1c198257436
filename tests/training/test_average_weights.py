import onnx
import pytest
import torch
from onnx import numpy_helper

from batchmate.training.average_weights import main
from batchmate.training.networks import export
from batchmate.training.networks.tables import STEPS


def saved(path, table, bias, architecture="native-32x16"):
    network = export.new_network(architecture)
    with torch.no_grad():
        network.pieces.shared.zero_()
        network.pieces.own.fill_(table / STEPS)
        network.value.bias.fill_(bias)
    path.write_bytes(export.serialise(network, {"note": path.stem}))
    return str(path)


def test_weights_are_averaged_and_bytes_are_rounded(tmp_path):
    files = saved(tmp_path / "start.onnx", 127, 1), saved(tmp_path / "trained.onnx", 100, 2)
    main([*files, "--start-share", "0.25", "--output", str(tmp_path / "mean.onnx")])
    model = onnx.load(tmp_path / "mean.onnx")
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    assert (weights["pieces.own"] == 107).all()
    assert (weights["value.bias"] == 1.75).all()
    assert {entry.key: entry.value for entry in model.metadata_props}["note"] == "trained"


def test_networks_of_two_widths_are_refused(tmp_path):
    files = saved(tmp_path / "a.onnx", 0, 0), saved(tmp_path / "b.onnx", 0, 0, "native-64x16")
    with pytest.raises(SystemExit, match="not of one architecture"):
        main([*files, "--start-share", "0.5", "--output", str(tmp_path / "mean.onnx")])
    assert not (tmp_path / "mean.onnx").exists()
