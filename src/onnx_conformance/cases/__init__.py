"""Declaring, selecting, building and exporting cases. Suites are written with the names exported here."""

from onnx_conformance.cases.calls import Call, call, constant, subgraph, typed
from onnx_conformance.cases.declarations import FLOATS, INTEGERS, LEAD, SIGNED, WIDTHS, Op
from onnx_conformance.cases.draw import Draw
from onnx_conformance.cases.grids import Grid, Types, grid

__all__ = [
    "FLOATS",
    "INTEGERS",
    "LEAD",
    "SIGNED",
    "WIDTHS",
    "Call",
    "Draw",
    "Grid",
    "Op",
    "Types",
    "call",
    "constant",
    "grid",
    "subgraph",
    "typed",
]
