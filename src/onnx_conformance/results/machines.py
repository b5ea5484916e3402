"""The machine that a result is from, and the class of its CPU.

A class says how the CPU multiplies 8-bit integers, since backends that lack such an instruction sum in 16 bits
and saturate.
"""

from __future__ import annotations

import platform
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__

MIXED = "several CPUs"
"""The class of a stored result whose run had several, and did not say which result is from which."""

_ARCHITECTURES = {"AMD64": "x86_64", "aarch64": "arm64"}
_DOT_PRODUCTS = {"AVX512VNNI": "vnni", "AVXVNNI": "vnni", "ASIMDDP": "dotprod"}


@cache
def this_machine() -> dict[str, Any]:
    features = [name for name, is_present in __cpu_features__.items() if is_present]
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and "avx_vnni" in cpuinfo.read_text().split():  # numpy does not look for it.
        features.append("AVXVNNI")
    return {"system": platform.system(), "architecture": platform.machine(), "features": features}


def cpu_class(machine: Mapping[str, Any]) -> str:
    """Such as `x86_64` or `x86_64-vnni`."""
    architecture = str(machine.get("architecture", ""))
    architecture = _ARCHITECTURES.get(architecture, architecture)
    for feature, name in _DOT_PRODUCTS.items():
        if feature in machine.get("features", ()):
            return f"{architecture}-{name}"
    return architecture
