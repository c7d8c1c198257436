"""Choosing among WebGPU's adapters, and what is said when there is none."""

import os
import sys

import pytest

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.nn.providers import adapters, webgpu
from batchmate.nn.providers.adapters import Adapter, choose_adapter, steer_to

RADEON = Adapter("Radeon", "DiscreteGPU", (0x1002, 0x744C), True)
ARC = Adapter("Arc", "DiscreteGPU", (0x8086, 0x56A0), True)
IRIS = Adapter("Iris", "IntegratedGPU", (0x8086, 0x9A49), True)
SOFTWARE = Adapter("llvmpipe", "CPU", (0x10005, 0), False)


@pytest.fixture
def machine(monkeypatch):
    def install(interface, *found):
        monkeypatch.setattr(adapters, "INTERFACE", interface)
        monkeypatch.setattr(adapters, "all_adapters", lambda: list(found))

    monkeypatch.setattr(os, "environ", {})
    return install


def test_devices_picks_an_adapter(machine):
    machine("Vulkan", RADEON, ARC, IRIS, SOFTWARE)
    assert choose_adapter((), is_named=False) == RADEON
    assert steer_to(choose_adapter([2], is_named=False)) == {"powerPreference": "low-power"}
    assert steer_to(choose_adapter([1], is_named=False)) == {"powerPreference": "high-performance"}
    assert {name: value for name, value in os.environ.items() if "VK" in name} == {
        "VK_LOADER_DEVICE_SELECT": "0x8086:0x56a0",
        "MESA_VK_DEVICE_SELECT": "8086:56a0",
    }


@pytest.mark.parametrize(
    ("interface", "found", "numbers", "words"),
    [
        ("Vulkan", [], [], r"install your card's Vulkan driver, and the Vulkan loader"),
        ("DX12", [SOFTWARE], [], "llvmpipe is software, not a card; install your card's DX12"),
        ("Vulkan", [ARC, IRIS], [2], "no device 2; the adapters are 0: Arc, 1: Iris"),
        ("Vulkan", [ARC, IRIS], [0, 1], "one device in a process"),
        ("Vulkan", [ARC, ARC], [1], "cannot be made to prefer device 1"),
        ("DX12", [RADEON, ARC], [1], "cannot be made to prefer device 1"),
    ],
)
def test_an_adapter_that_cannot_be_had_is_not_replaced(machine, interface, found, numbers, words):
    machine(interface, *found)
    with pytest.raises(ModelError, match=words):
        choose_adapter(numbers, is_named=True)


def test_the_switch_for_software_does_not_reach_auto(machine):
    machine("Vulkan", SOFTWARE)
    os.environ[adapters.SOFTWARE_SWITCH] = "1"
    assert choose_adapter((), is_named=True) == SOFTWARE
    with pytest.raises(ModelError, match="software"):
        choose_adapter((), is_named=False)


def test_a_missing_plugin_gets_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_ep_webgpu", None)
    monkeypatch.setattr(webgpu, "_plugin_devices", webgpu._plugin_devices.__wrapped__)
    with pytest.raises(ModelError, match=r'webgpu cannot be used: .* pip install "\.\[webgpu\]"$'):
        Evaluator(provider="webgpu")
