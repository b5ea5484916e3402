"""The usual call of the backend, for a reproducer's script."""

from typing import Any

import onnxruntime as ort


def load(path: str, optimize: bool, **_: Any) -> Any:
    options = ort.SessionOptions()
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)
