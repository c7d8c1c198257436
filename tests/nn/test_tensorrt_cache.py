import shutil
import subprocess
import sys

import onnxruntime
import pytest

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.nn.network import load_network
from batchmate.nn.providers.gpu import discard_engines
from batchmate.nn.settings import Settings
from tests.conftest import ROOT

# It says "building" in the middle of a build, and goes on once it is sent a line.
BUILDER = """
import sys, pytest, batchmate
from tests.nn.fake_gpu import FakeGpu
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


def test_an_engine_is_keyed_by_all_that_it_depends_on(gpu, networks, tiny, tmp_path, monkeypatch):
    model = shutil.copy(tiny, tmp_path / "net")
    prepare(model)
    prepare(shutil.copy(tiny, tmp_path / "renamed"))
    assert len(gpu.builds) == 1
    prepare(shutil.copy(networks / "meangirl-8.pb.gz", model))
    prepare(tiny, precision="fp32")
    prepare(tiny, batch_size=8)
    prepare(tiny, devices=[1])
    gpu.tensorrt_version += 1
    prepare(tiny)
    monkeypatch.setattr(onnxruntime, "__version__", "9.9.9")
    prepare(tiny)
    # Timings are handed on only while the card and the versions stay the same.
    assert gpu.builds == [[], *[["cache_sm86.timing"]] * 3, [], [], []]


def test_the_profile_covers_every_padded_size(gpu, tiny):
    seen = []
    gpu.on_open = lambda runtime: seen.append(runtime.options)
    prepare(tiny, batch_size=16)
    assert {options["trt_profile_min_shapes"] for options in seen} == {"/input/planes:1x112x8x8"}
    assert {options["trt_profile_max_shapes"] for options in seen} == {"/input/planes:16x112x8x8"}


def test_a_killed_build_leaves_nothing_that_is_trusted(gpu, tiny, empty_cache):
    with start_builder(tiny) as builder:
        assert builder.stdout.readline() == "building\n"
        builder.kill()
    assert [path.read_text() for path in empty_cache.rglob("*.engine")] == ["half"]
    assert prepare(tiny, provider="auto").provider == "cuda"
    assert prepare(tiny).provider == "tensorrt"
    assert gpu.builds == [[]]
    assert [path.read_text() for path in empty_cache.rglob("*.engine")] == ["whole"]


def test_two_processes_build_once(gpu, tiny):
    with start_builder(tiny) as first:
        assert first.stdout.readline() == "building\n"
        with start_builder(tiny) as second:
            assert prepare(tiny, provider="auto").provider == "cuda"
            assert first.communicate("go on\n")[0] == "built 1\n"
            assert second.communicate("")[0] == "built 0\n"


def test_an_engine_that_fails_its_check_is_not_kept(gpu, tiny, empty_cache):
    gpu.on_run = lambda runtime, binding: runtime.fp16 and binding.outputs[0].fill(float("nan"))
    assert prepare(tiny).precision == "fp32"
    assert [path.parent.name[-7:] for path in empty_cache.rglob("*.engine")] == ["-fp32-4"]
    assert prepare(tiny).precision == "fp32"
    assert len(gpu.builds) == 2


def test_a_damaged_engine_is_passed_over_and_can_be_rebuilt(gpu, tiny, empty_cache):
    prepare(tiny)
    next(empty_cache.rglob("*.engine")).write_text("rotten")
    assert prepare(tiny, provider="auto").provider == "cuda"
    with pytest.raises(ModelError, match="could not deserialize"):
        prepare(tiny, precision="fp16")
    discard_engines(load_network(tiny), Settings())
    assert prepare(tiny).precision == "fp16"


def test_a_cache_that_cannot_be_written_still_plays(gpu, tiny, empty_cache):
    empty_cache.write_text("a file in the way")
    assert prepare(tiny, provider="auto").provider == "cuda"
    with pytest.raises(ModelError, match="tensorrt cannot be used"):
        prepare(tiny)
