"""The usual call of the backend, for a reproducer's script."""

import sys
from typing import Any

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It would report the import itself.

import openvino as ov  # noqa: E402


def load(path: str) -> Any:
    config = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_PRECISION_HINT": "f32"}
    compiled = ov.Core().compile_model(path, "CPU", config)
    return lambda feeds: list(compiled(list(feeds.values())).to_tuple())
