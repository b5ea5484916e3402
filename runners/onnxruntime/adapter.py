"""ONNX Runtime, through its Python package."""

from typing import Any

import onnxruntime as ort
import ort_errors
import ort_sessions
import providers

CONFIGURED: dict[str, Any] = {}
ABOUT_THE_PROVIDER: dict[str, str] = {}

load = ort_sessions.load
load_file = ort_sessions.load
excuses = ort_errors.excuses


def versions() -> dict[str, str]:
    return {"onnxruntime": ort.__version__, **ABOUT_THE_PROVIDER}


def configure_adapter(**options: Any) -> None:
    CONFIGURED.update(options)
    ABOUT_THE_PROVIDER.update(providers.prepare(**options))


def declines(error: Exception) -> bool:
    return ort_errors.declines(error) or (
        CONFIGURED["provider"] != providers.CPU and providers.declines(error)
    )
