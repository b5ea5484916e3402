"""The usual call of the backend, for a reproducer's script."""

from typing import Any

import tract


def load(path: str) -> Any:
    runnable = tract.onnx().load(path).into_model().into_runnable()
    return lambda feeds: [value.to_numpy() for value in runnable.run(list(feeds.values()))]
