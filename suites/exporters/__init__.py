"""Programs in source frameworks, for exporters to turn into ONNX."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Emitted, Ranking, Tallies, Translations, View

SUITE = Suite(
    Tag.PROGRAMS,
    views=[
        View(
            "exporters",
            "Exporters",
            "Each program runs in its own framework, and the exported model must give the same answers.",
            [
                Ranking(["exporters"]),
                Tallies(
                    "Source operations",
                    ["exporters"],
                    ["scenario"],
                    "Operation",
                    note="A row has all the programs of an operation, from whichever group.",
                ),
                Emitted(["exporters"]),
            ],
            place=90,
        ),
        View(
            "array-api",
            "Array API",
            "Where ONNX lines up with NumPy and the Python array API standard, function by function.",
            [
                Tallies(
                    "Who exports it",
                    ["exporters/ArrayApi"],
                    ["scenario"],
                    "Function",
                    note="The standard's own programs. The page of exporters adds each framework's.",
                ),
                Translations(["exporters/ArrayApi"]),
            ],
            place=91,
        ),
    ],
)
