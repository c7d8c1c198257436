"""The adapters that WebGPU can use, and how its plugin is steered to one of them.

The plugin lists the system's display devices, whether or not they have a driver, and then ignores
the one that it is given: it takes the first adapter of the kind that a power preference asks for,
even a software one. So `wgpu` lists the real adapters, through the same interface of the system.
"""

import functools
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from batchmate.nn.providers.gpu import UnavailableError

KINDS = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")  # in the plugin's order of preference
INTERFACE = {"win32": "DX12", "darwin": "Metal"}.get(sys.platform, "Vulkan")
INSTALL = 'pip install ".[webgpu]"'
# The plugin's own switch, with which a test may run on a software adapter.
SOFTWARE_SWITCH = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"


@dataclass(frozen=True)
class Adapter:
    name: str
    kind: str
    ids: tuple[int, int]  # of the vendor and the device
    has_fast_fp16: bool

    @property
    def is_software(self) -> bool:
        return self.kind == "CPU"

    def __str__(self) -> str:
        return f"{self.name} (software)" if self.is_software else self.name


@functools.cache
def all_adapters() -> list[Adapter]:
    """`Devices` numbers them in this order."""
    try:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras
    except ImportError:
        raise UnavailableError("WebGPU's packages are not installed", INSTALL) from None
    set_instance_extras(backends=[INTERFACE])
    adapters = [
        Adapter(
            each.info["device"],
            each.info["adapter_type"],
            (each.info["vendor_id"], each.info["device_id"]),
            "shader-f16" in each.features and each.info["adapter_type"] != "CPU",
        )
        for each in wgpu.gpu.enumerate_adapters_sync()
    ]
    # Vulkan's own order follows what `steer_to` has set, here or in a parent process.
    return sorted(adapters, key=lambda a: (KINDS.index(a.kind), INTERFACE == "Vulkan" and a.ids))


def choose_adapter(numbers: Sequence[int], *, is_named: bool) -> Adapter:
    adapters = all_adapters()
    if len(numbers) > 1:
        raise UnavailableError("WebGPU runs on one device in a process, so name only one")
    number = numbers[0] if numbers else 0
    if not adapters:
        loader = ", and the Vulkan loader (libvulkan1)" if INTERFACE == "Vulkan" else ""
        raise UnavailableError(
            f"no adapter was found; install your card's {INTERFACE} driver{loader}"
        )
    if number >= len(adapters):
        known = ", ".join(f"{index}: {adapter}" for index, adapter in enumerate(adapters))
        raise UnavailableError(f"there is no device {number}; the adapters are {known}")
    adapter = adapters[number]
    if adapter.is_software and not (is_named and os.environ.get(SOFTWARE_SWITCH) == "1"):
        raise UnavailableError(
            f"{adapter.name} is software, not a card; install your card's {INTERFACE} driver"
        )
    if not all(_can_pass_over(earlier, adapter) for earlier in adapters[:number]):
        raise UnavailableError(f"WebGPU's plugin cannot be made to prefer device {number}")
    return adapter


def steer_to(adapter: Adapter) -> dict[str, str]:
    """Return the provider's options. They count only in a process's first session."""
    if INTERFACE == "Vulkan":
        # Each puts that device first: one in the loader's order, and one in Mesa's, which follows.
        os.environ["VK_LOADER_DEVICE_SELECT"] = "{:#x}:{:#x}".format(*adapter.ids)
        os.environ["MESA_VK_DEVICE_SELECT"] = "{:x}:{:x}".format(*adapter.ids)
    is_integrated = adapter.kind == "IntegratedGPU"
    return {"powerPreference": "low-power" if is_integrated else "high-performance"}


def _can_pass_over(earlier: Adapter, wanted: Adapter) -> bool:
    if earlier.kind == wanted.kind:
        return INTERFACE == "Vulkan" and earlier.ids != wanted.ids
    return wanted.kind == "IntegratedGPU"
