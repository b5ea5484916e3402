"""Programs in source frameworks, for exporters to turn into ONNX."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Ranking, Tallies, Translations, View

SUITE = Suite(
    Tag.PROGRAMS,
    views=[
        View(
            "exporters",
            "Exporters",
            "Each program runs in its own framework, and the exported model must give the same answers.",
            [
                Tallies(
                    "Programs",
                    ["exporters"],
                    ["subject"],
                    "Group",
                    note="A group's page has each source operation.",
                ),
                Ranking(["exporters"]),
            ],
            place=90,
        ),
        View(
            "array-api",
            "Array API",
            "Where ONNX lines up with NumPy and the Python array API standard, function by function.",
            [
                Tallies("Who exports it", ["exporters/ArrayApi"], ["scenario"], "Function"),
                Translations(["exporters/ArrayApi"]),
            ],
            place=91,
        ),
    ],
)
