"""The device that WebGPU computes on under Linux: a GPU if Vulkan has one, and otherwise SwiftShader."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

LOADER, DRIVER = "libvulkan.so.1", "vk_swiftshader_icd.json"
# Chromium and its kin ship SwiftShader, with a loader beside it.
BROWSERS = (
    "/usr/lib*/chromium*",
    "/opt/google/chrome*",
    "/opt/microsoft/msedge*",
    "/snap/chromium/current/usr/lib/chromium-browser",
)
INTEGRATED, DISCRETE, SOFTWARE = 1, 2, 4
"""Of VkPhysicalDeviceType."""


def choose() -> str:
    """Makes a device available to this process, and gives its name. A driver that the user has named stands."""
    if sys.platform != "linux":
        return ""
    drivers = [path for folder in BROWSERS for path in sorted(Path("/").glob(f"{folder[1:]}/{DRIVER}"))]
    loader = _first_library([LOADER, *(str(path.with_name(LOADER)) for path in drivers)])
    devices = _devices(loader) if loader else []
    is_named = os.environ.keys() & {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"}
    # Mesa's software driver may be there too, and some of its releases lack a feature that the provider needs.
    if loader and drivers and not is_named and all(kind == SOFTWARE for kind, _ in devices):
        os.environ["VK_ICD_FILENAMES"] = str(drivers[0])
        devices = _devices(loader)
    if not devices:
        raise LookupError(
            "WebGPU finds no Vulkan device. Install a GPU's Vulkan driver, or Chromium for its SwiftShader, "
            "or name a driver in VK_ICD_FILENAMES"
        )
    # The provider asks for high performance, and does not say which of two equals it gets.
    kinds = [kind for kind, _ in devices]
    best = next((kind for kind in (DISCRETE, INTEGRATED) if kind in kinds), min(kinds))
    names = dict.fromkeys(name for kind, name in devices if kind == best)
    return " or ".join(names) + ", in software" * (best == SOFTWARE)


def _first_library(names: list[str]) -> ctypes.CDLL | None:
    """Once it is loaded, the provider finds it by its name."""
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name)
    return None


def _devices(loader: ctypes.CDLL) -> list[tuple[int, str]]:
    """The type and the name of each."""
    instance, count, handles = ctypes.c_void_p(), ctypes.c_uint32(16), (ctypes.c_void_p * 16)()
    create_info = struct.pack("I60x", 1)  # A VkInstanceCreateInfo with nothing but its sType.
    if loader.vkCreateInstance(create_info, None, ctypes.byref(instance)) < 0:
        return []
    is_listed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) >= 0
    found = []
    for handle in handles[: count.value if is_listed else 0]:
        properties = ctypes.create_string_buffer(1024)
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        kind, name = struct.unpack_from("16xI256s", properties)
        found.append((kind, name.partition(b"\0")[0].decode(errors="replace")))
    loader.vkDestroyInstance(instance, None)
    return found
