"""The usual call of the backend, for a reproducer's script."""

from typing import Any

from in_node import session_in_node


def load(path: str) -> Any:
    return session_in_node(path, "onnxruntime-node", "cpu")
