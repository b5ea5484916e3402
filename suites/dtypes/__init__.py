"""What is about types as such: the Cast matrix, and probes for silent narrowing."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Tallies, TypePages, View

SUITE = Suite(
    Tag.ONE_NODE,
    {"narrowing": Tag.NARROWING},
    [
        View(
            "types",
            "Types",
            "Which types each runner takes, and whether it really computes in them. "
            "A runner's own page of types says what it does with each operator, and what its autocast changes.",
            [
                TypePages(),
                Tallies("All operators", ["operators", "dtypes"], ["type"], "Type"),
                Tallies(
                    "Silent narrowing",
                    ["dtypes/narrowing"],
                    ["type"],
                    "Type",
                    note="A wrong answer here means that the type is accepted and computed in a narrower one.",
                ),
            ],
            place=10,
        )
    ],
)
