"""Every operator on its own, in every version and type."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Refusals, Tallies, View
from onnx_conformance.spec.schemas import history

_CLASSICAL = [
    f"operators/{name}" for name, versions in history().items() if versions[0].domain == "ai.onnx.ml"
]

SUITE = Suite(
    Tag.CELLS | Tag.SCORE | Tag.ONE_NODE,
    {"real_sizes": Tag.COSTLY},
    views=[
        View(
            "deprecated",
            "Deprecated",
            "A backend conforms if it refuses a deprecated operator, or runs its old definition correctly. "
            "It must refuse an unknown one. None of this is in the score.",
            [Refusals()],
            place=50,
        ),
        View(
            "classical",
            "Classical ML",
            "Who runs the operators of ai.onnx.ml, and who exports estimators and pipelines to them.",
            [
                Tallies("Running", _CLASSICAL, ["subject"], "Operator"),
                Tallies("Exporting", ["exporters/Sklearn", "exporters/Trees"], ["scenario"], "Estimator"),
            ],
            place=60,
        ),
    ],
)
