"""The GPU that the CUDA provider computes on, and the errors that CUDA keeps from one model to the next."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import onnxruntime as ort


@cache
def _runtime() -> ctypes.CDLL:
    """The provider's library, once a session has loaded it, leads to the CUDA runtime that it uses."""
    library = ctypes.CDLL(str(Path(ort.__file__).with_name("capi") / "libonnxruntime_providers_cuda.so"))
    library.cudaGetErrorString.restype = ctypes.c_char_p
    return library


def describe() -> dict[str, str]:
    position, release, properties = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(4096)
    _runtime().cudaGetDevice(ctypes.byref(position))
    _runtime().cudaGetDeviceProperties(properties, position)  # They begin with the name.
    _runtime().cudaRuntimeGetVersion(ctypes.byref(release))
    about = {
        "device": properties.value.decode(),
        "CUDA": f"{release.value // 1000}.{release.value % 1000 // 10}",
    }
    with suppress(OSError):  # The provider runs without it.
        number = ctypes.CDLL("libcudnn.so.9").cudnnGetVersion()
        about["cuDNN"] = f"{number // 10000}.{number // 100 % 100}.{number % 100}"
    return about


def settle() -> None:
    """Keeps a model's error from the next model.

    Most errors can be cleared. After a kernel has read or written out of bounds, every call fails until the process
    ends. So it ends here, which is a crash, and the engine confirms that in a fresh worker.
    """
    _runtime().cudaGetLastError()
    if code := _runtime().cudaDeviceSynchronize():
        reason = _runtime().cudaGetErrorString(code).decode()
        sys.stderr.write(f"CUDA cannot be used again in this process: {reason}\n")
        sys.stderr.flush()
        os._exit(1)
