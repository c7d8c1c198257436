"""Against the installed ONNX Runtime itself, on a machine that has no card."""

import _ctypes
import json
import mmap
import os
import re
import shutil
import struct
import sys
import tomllib
from pathlib import Path

import onnxruntime
import pytest

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.nn.network import load_network
from batchmate.nn.providers.nvidia import cuda, driver, libraries, requirements
from batchmate.nn.providers.nvidia.driver import Card
from batchmate.nn.providers.nvidia.tensorrt import TensorRt
from batchmate.nn.providers.runtime import Mode, open_runtime, session_options
from batchmate.nn.settings import ProviderRequest
from tests.conftest import ROOT

CARD = Card(0, "Any", (8, 6))
gpu_wheel = pytest.mark.skipif(not libraries.cuda_major(), reason="not the onnxruntime-gpu wheel")


@pytest.fixture
def no_card():
    try:
        driver.all_cards()
    except ModelError:
        return
    pytest.skip("this machine has a card")


def test_auto_says_why_it_got_the_cpu_only_when_asked(no_card, net, capfd):
    notices = []
    evaluator = Evaluator(net, report=notices.append)
    assert (evaluator.provider, notices) == ("cpu", [])
    assert re.search("tensorrt and cuda not used: .*NVIDIA", "\n".join(evaluator.describe()))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_named_provider_never_falls_back(no_card, net, provider):
    with pytest.raises(ModelError, match=f"random.pb: {provider} cannot be used: .*NVIDIA"):
        Evaluator(net, provider=provider)


@gpu_wheel
def test_the_runtimes_own_fall_back_is_caught(no_card, net, capfd):
    source = load_network(net).source
    for name in ("CUDAExecutionProvider", "TensorrtExecutionProvider"):
        with pytest.raises(ModelError):
            open_runtime(source, [(name, {})], session_options())
    assert capfd.readouterr().out == ""


@gpu_wheel
def test_the_table_of_kernels_is_that_of_the_wheel():
    """A fat binary's header is followed by entries: a kind, two lengths and an architecture."""
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/*_providers_cuda.*")
    found = {1: set(), 2: set()}  # PTX, and machine code
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        end = 0
        while (start := code.find(b"\x50\xed\x55\xba\x01\x00\x10\x00", end)) >= 0:
            place, end = start + 16, start + 16 + struct.unpack_from("<Q", code, start + 8)[0]
            while place < end:
                kind, header, length, architecture = struct.unpack_from("<H2xIQ12xI", code, place)
                found[kind].add(architecture)
                place += header + length
    wheels = [w for w in requirements.WHEELS if onnxruntime.__version__.startswith(w.release)]
    if not wheels:
        pytest.skip("the table does not list this release")
    assert found[2] == set(wheels[0].kernels[sys.platform])
    assert min(found[1], default=None) == wheels[0].ptx.get(sys.platform)


@gpu_wheel
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_option_names_are_those_compiled_into_the_provider(gpu, net, tmp_path, provider):
    if provider == "cuda":
        names = [*cuda.provider_options(CARD, graphs=True), "kSameAsRequested"]
    else:
        tensorrt = TensorRt(load_network(net), ProviderRequest())
        names = tensorrt.provider_options(CARD, Mode("tensorrt", "fp16", 4, graphs=True), tmp_path)
    (library,) = Path(onnxruntime.__file__).parent.glob(f"capi/*_providers_{provider}.*")
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        assert [name for name in names if code.find(name.encode() + b"\0") < 0] == []


@gpu_wheel
@pytest.mark.parametrize("windows", [False, True])
def test_library_names_are_those_that_the_runtime_expects(monkeypatch, windows):
    monkeypatch.setattr(libraries, "WINDOWS", windows)
    ours = {library.name for library in libraries.libraries_for("cuda", libraries.cuda_major())}
    for *folder, name in onnxruntime._get_nvidia_dll_paths(windows):
        is_part_of_cudnn = name.startswith("cudnn_")  # cuDNN loads those itself.
        assert name in ours or is_part_of_cudnn
        assert any(Path(*folder).match(pattern) for pattern in libraries.PACKAGE_FOLDERS)


@pytest.mark.skipif(not hasattr(_ctypes, "__file__"), reason="needs a library to copy")
@pytest.mark.parametrize(
    ("windows", "folder"),
    [(False, "site/nvidia/cu13/lib"), (True, "site/nvidia/cu13/bin/x86_64"), (True, "kit/bin/x64")],
)
def test_libraries_are_found_in_packages_and_toolkits(monkeypatch, tmp_path, windows, folder):
    monkeypatch.setattr(libraries, "WINDOWS", windows)
    monkeypatch.setattr(libraries, "_loaded", {})
    monkeypatch.setenv("PATH", os.environ["PATH"])
    monkeypatch.setenv("CUDA_PATH", str(tmp_path / "kit"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])
    (tmp_path / folder).mkdir(parents=True)
    cudart, *others = (library.name for library in libraries.libraries_for("cuda", 99))
    for name in others:
        shutil.copy(_ctypes.__file__, tmp_path / folder / name)
    with pytest.raises(ModelError, match=f"^{cudart} could not be loaded"):
        libraries.load_libraries("cuda", 99)
    shutil.copy(_ctypes.__file__, tmp_path / folder / cudart)
    libraries.load_libraries("cuda", 99)
    assert libraries._loaded[cudart]._name == str(tmp_path / folder / cudart)
    assert (str(tmp_path / folder) in os.get_exec_path()) == windows


def test_the_install_commands_are_the_extras(monkeypatch):
    monkeypatch.setattr(libraries, "cuda_major", lambda: 13)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for extra in ("cuda", "tensorrt"):
        quoted = " ".join(f'"{package}"' for package in project["optional-dependencies"][extra])
        assert requirements.install_command(extra, []) == f"pip install {quoted}"


def test_doctor(no_card, cli):
    report = json.loads(cli("doctor", "--json", "--batch-size", 4, check=True).stdout)
    works = {name: finding["works"] for name, finding in report["providers"].items()}
    assert works == {"tensorrt": False, "cuda": False, "webgpu": works["webgpu"], "cpu": True}
    assert min(report["providers"]["cpu"]["positions_per_second"].values()) > 0
    assert report["versions"]["ONNX Runtime"] == onnxruntime.__version__
    if sys.platform != "darwin":
        assert "tensorrt" in report["providers"]["tensorrt"]["install"]
