"""Real architectures at reduced width, and pre-processing inside the graph, run end to end."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Checklist, Tallies, View

_TAKEN_APART = ["TinyYolo", "ArcFace", "Bidaf"]
_NOTE = (
    "The first row says whether the model runs. The others are where to look if it does not: each of its operators "
    "alone, in the model's versions and types, but also with attributes and values that the model does not have."
)

SUITE = Suite(
    Tag.NONE,
    views=[
        View(
            "models",
            "Models",
            "Real architectures at reduced width, and the operators that each is made of.",
            [
                Tallies("End to end", ["models"], ["subject", "scenario", "type"], "Model"),
                *(
                    Checklist(f"{name} in float32", [f"models/{name}/float32"], _NOTE)
                    for name in _TAKEN_APART
                ),
            ],
            place=80,
        )
    ],
)
