"""Quantized graphs, as quantizers write them and as runtimes fuse them."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Tallies, View

_OPERATORS = ["operators/*uantize*", "operators/QLinear*", "operators/*Integer"]

SUITE = Suite(
    Tag.IN_GRAPHS,
    {"Networks": Tag.COSTLY},
    views=[
        View(
            "quantization",
            "Quantization",
            "The quantized operators, and the graphs that quantizers write around the others.",
            [
                Tallies("Operators", _OPERATORS, ["subject"], "Operator"),
                Tallies("Graphs, by type", ["quantization"], ["type"], "Type"),
                Tallies("Graphs, by form and type", ["quantization"], ["scenario", "type"], "Form"),
                Tallies("Graphs, by the operator inside", ["quantization"], ["subject"], "Operator"),
            ],
            place=20,
        )
    ],
)
