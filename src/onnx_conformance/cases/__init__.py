"""Declaring, selecting, building and exporting cases. Suites are written with the names exported here."""

from onnx_conformance.cases.calls import Call, call, constant, subgraph, typed
from onnx_conformance.cases.declarations import FLOATS, INTEGERS, LEAD, SIGNED, WIDTHS, Op, operator_refs
from onnx_conformance.cases.draw import Draw
from onnx_conformance.cases.expressions import graph, node, value_of
from onnx_conformance.cases.grids import Grid, Types, grid
from onnx_conformance.cases.programs import Program
from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.topics import Topic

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
    "Program",
    "Suite",
    "Tag",
    "Topic",
    "Types",
    "call",
    "constant",
    "graph",
    "grid",
    "node",
    "operator_refs",
    "subgraph",
    "typed",
    "value_of",
]
