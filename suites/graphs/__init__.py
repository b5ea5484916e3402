"""Graphs of several nodes: what optimizers rewrite, dynamic shapes, and the structure of a model."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Tallies, View

_OF_EVERY_OPERATOR = [
    "dynamic_dimensions",
    "unknown_rank",
    "folded",
    "empty_batch",
    "constant_parameters",
    "usual_opset",
    "as_used",
    "as_derived",
    "crossed",
]
_SPELLED_OUT = ["Attention", "Gelu", "LayerNormalization", "RMSNormalization", "Softmax", "Swish"]

SUITE = Suite(
    Tag.IN_GRAPHS,
    {
        "constant_parameters": Tag.ONE_NODE,
        "as_used": Tag.ONE_NODE,
        "crossed": Tag.ONE_NODE,
        "dynamic_dimensions": Tag.OPEN_SHAPES,
        "unknown_rank": Tag.OPEN_SHAPES,
        "usual_opset": Tag.ONE_NODE | Tag.FIXED_OPSET,
        "Stamps": Tag.FIXED_OPSET,
        "Compositions": Tag.RANDOM,
        **dict.fromkeys(_SPELLED_OUT, Tag.SPELLED_OUT),
    },
    [
        View(
            "graphs",
            "Graphs",
            "What optimizers fuse, fold and delete, the near misses that they must leave alone, and model structure.",
            [
                Tallies("", ["graphs"], ["subject", "scenario"], "Subject", without=_OF_EVERY_OPERATOR),
                Tallies(
                    "As real models have them",
                    ["graphs/as_used", "graphs/as_derived"],
                    ["subject", "scenario"],
                    "Operator",
                ),
                Tallies("Two conditions at once", ["graphs/crossed"], ["subject"], "Operator"),
            ],
            place=30,
        ),
        View(
            "shapes",
            "Dynamic shapes",
            "Each operator is loaded once without fixed dimensions, or without a rank, and then run.",
            [
                Tallies("Dynamic dimensions", ["graphs/dynamic_dimensions"], ["subject"], "Operator"),
                Tallies(
                    "Unknown rank",
                    ["graphs/unknown_rank"],
                    ["subject"],
                    "Operator",
                    note="Such a model is not valid, so a backend may refuse it, and it is in no score.",
                ),
                Tallies("An empty batch", ["graphs/empty_batch"], ["subject"], "Operator"),
            ],
            place=40,
        ),
    ],
)
