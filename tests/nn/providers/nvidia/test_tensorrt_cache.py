import shutil
import subprocess
import sys
from types import SimpleNamespace

import onnx
import onnxruntime
import pytest

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.nn.families.lc0.random_network import random_weights_file
from batchmate.nn.network import load_network
from batchmate.nn.providers.nvidia import engine_cache, libraries
from batchmate.nn.providers.start_up import discard_prepared
from batchmate.nn.settings import ProviderRequest
from tests.conftest import ROOT

# It says "building" in the middle of a build, and goes on once it is sent a line.
BUILDER = """
import sys, pytest, batchmate
from tests.nn.providers.fake_gpu import FakeGpu
gpu = FakeGpu(pytest.MonkeyPatch())
gpu.on_build = lambda: (print("building", flush=True), input())
batchmate.Evaluator(sys.argv[1], provider="tensorrt", batch_size=4,
                    report=lambda notice: print("no engine", flush=True))
print("built", len(gpu.builds))
"""


def prepare(model, **settings):
    return Evaluator(model, **{"provider": "tensorrt", "batch_size": 4, **settings})


def start_builder(model):
    command = [sys.executable, "-c", BUILDER, model]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    builder = subprocess.Popen(command, cwd=ROOT, text=True, **pipes)
    assert builder.stdout.readline() == "no engine\n"
    return builder


def test_an_engine_is_keyed_by_all_that_it_depends_on(gpu, net, tmp_path, monkeypatch):
    model = shutil.copy(net, tmp_path / "net")
    prepare(model)
    prepare(shutil.copy(net, tmp_path / "renamed"))
    assert len(gpu.builds) == 1
    model.write_bytes(random_weights_file(2, 8))
    prepare(model)
    prepare(net, precision="fp32")
    prepare(net, batch_size=8)
    prepare(net, devices=[1])
    gpu.tensorrt_version += 1
    prepare(net)
    monkeypatch.setattr(onnxruntime, "__version__", "9.9.9")
    prepare(net)
    # Timings are handed on only while the card and the versions stay the same.
    assert gpu.builds == [[], *[["cache_sm86.timing"]] * 3, [], [], []]


def test_the_profile_covers_every_padded_size(gpu, net):
    seen = []
    gpu.on_open = lambda runtime: seen.append(runtime.options)
    prepare(net, batch_size=16)
    for bound, shapes in (
        ("min", "bitboards:1x896,values:1x4"),
        ("max", "bitboards:16x896,values:16x4"),
    ):
        assert {options[f"trt_profile_{bound}_shapes"] for options in seen} == {shapes}


def test_a_killed_build_leaves_nothing_that_is_trusted(gpu, net, empty_cache):
    with start_builder(net) as builder:
        assert builder.stdout.readline() == "building\n"
        builder.kill()
    assert [path.read_text() for path in empty_cache.rglob("*.engine")] == ["half"]
    assert prepare(net, provider="auto").provider == "cuda"
    assert prepare(net).provider == "tensorrt"
    assert gpu.builds == [[]]
    assert [path.read_text() for path in empty_cache.rglob("*.engine")] == ["whole"]


def test_two_processes_build_once(gpu, net):
    with start_builder(net) as first:
        assert first.stdout.readline() == "building\n"
        with start_builder(net) as second:
            assert prepare(net, provider="auto").provider == "cuda"
            assert first.communicate("go on\n")[0] == "built 1\n"
            assert second.communicate("")[0] == "built 0\n"


def test_an_engine_that_fails_its_check_is_not_kept(gpu, net, empty_cache):
    gpu.on_run = lambda runtime, binding: runtime.fp16 and binding.outputs[0].fill(float("nan"))
    assert prepare(net).precision == "fp32"
    assert [path.parent.name[-7:] for path in empty_cache.rglob("*.engine")] == ["-fp32-4"]
    assert prepare(net).precision == "fp32"
    assert len(gpu.builds) == 2


def test_a_damaged_engine_is_passed_over_and_can_be_rebuilt(gpu, net, empty_cache):
    prepare(net)
    next(empty_cache.rglob("*.engine")).write_text("rotten")
    assert prepare(net, provider="auto").provider == "cuda"
    with pytest.raises(ModelError, match="could not deserialize"):
        prepare(net, precision="fp16")
    discard_prepared(load_network(net), ProviderRequest("tensorrt"))
    assert prepare(net).precision == "fp16"


def test_a_cache_that_cannot_be_written_still_plays(gpu, net, empty_cache):
    empty_cache.write_text("a file in the way")
    assert prepare(net, provider="auto").provider == "cuda"
    with pytest.raises(ModelError, match="tensorrt cannot be used"):
        prepare(net)


def test_a_slash_in_the_graphs_name_does_not_lose_the_engine(gpu, net, tmp_path):
    model = onnx.load(load_network(net).source)
    model.graph.name = "org.lczero/converted"
    onnx.save(model, tmp_path / "leela.onnx")
    assert prepare(tmp_path / "leela.onnx").precision == "fp16"
    assert len(gpu.builds) == 1


@pytest.mark.parametrize("pattern", ["*.engine", "*.profile"])
def test_a_folder_that_lost_a_file_is_never_built_in(gpu, net, empty_cache, pattern):
    running = prepare(net)
    running.sessions(1)
    next(empty_cache.rglob(pattern)).unlink()
    with pytest.raises(ModelError, match="engine has been deleted"):
        running.sessions(1)
    notices = []
    auto = prepare(net, provider="auto")
    assert auto.provider == "cuda"
    assert "no engine yet" in auto.describe()[-1] and len(gpu.builds) == 1
    assert prepare(net, report=notices.append).precision == "fp16"
    assert notices[-1].startswith("building") and gpu.builds == [[], []]


@pytest.mark.parametrize(
    "words", ["failed to create engine from network", "could not build execution context"]
)
def test_a_build_without_room_is_tried_once_more_at_half_the_size(gpu, net, words):
    tried = []

    def limit(runtime):
        rows = int(runtime.options["trt_profile_max_shapes"].split(":")[1].split("x")[0])
        if rows > 4:
            tried.append((rows, runtime.fp16))
            raise RuntimeError(f"TensorRT EP {words} for fused node: x")

    gpu.on_open = limit
    with pytest.raises(ModelError, match=words):
        prepare(net, batch_size=16)
    assert tried == [(16, True), (8, True)]
    evaluator = prepare(net, batch_size=8)
    assert (evaluator.batch_size, evaluator.precision) == (4, "fp16")


def test_all_runtimes_share_one_copy_of_the_model(gpu, net):
    sources = []
    gpu.on_open = lambda runtime: sources.append(runtime.source)
    prepare(net, batch_size=16, devices=[0, 1])
    assert len(sources) > 8 and len(set(map(id, sources))) == 1


def test_windows_gets_a_path_in_ascii(gpu, net, tmp_path, monkeypatch):
    home, short_home, seen = tmp_path / "Zoë", tmp_path / "ZO~1", set()
    home.mkdir()
    try:
        short_home.symlink_to(home, target_is_directory=True)
    except OSError:
        pytest.skip("a link stands in for the short name, and none can be made")

    def shorten(path, buffer, length):
        buffer.value = path.replace(home.name, short_name)
        return len(buffer.value)

    monkeypatch.setenv("BATCHMATE_CACHE", str(home))
    monkeypatch.setattr(libraries, "WINDOWS", True)
    monkeypatch.setattr(
        engine_cache, "_kernel32", lambda: SimpleNamespace(GetShortPathNameW=shorten)
    )
    gpu.on_open = lambda runtime: seen.update(runtime.options.values())
    short_name = home.name  # as on a volume that keeps no short names
    with pytest.raises(ModelError, match="set BATCHMATE_CACHE"):
        prepare(net)
    short_name = short_home.name
    assert prepare(net).provider == "tensorrt"
    assert seen and all(value.isascii() for value in seen)
