"""The usual call of the backend, for a reproducer's script."""

from typing import Any

import openvino as ov


def load(path: str) -> Any:
    config = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_PRECISION_HINT": "f32"}
    compiled = ov.Core().compile_model(path, "CPU", config)
    return lambda feeds: list(compiled(list(feeds.values())).to_tuple())
