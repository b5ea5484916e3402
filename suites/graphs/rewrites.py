"""What every rewrite pattern shares: the ways in which its middle value can be wanted elsewhere."""

from typing import Any

from onnx_conformance.cases import Draw, Program, graph, node

USES = ("alone", "output", "shared")
"""A rewrite that swallows a value must not fire, or must keep it, when something else reads it."""


def pattern(draw: Draw, middle: Any, result: Any, use: str) -> Program:
    """`result`, with `middle` read by nothing else, given as an output too, or read by a second node."""
    extra = {"alone": [], "output": [middle], "shared": [node("Concat", middle, middle, axis=0)]}[use]
    return graph(draw, result, *extra)
