"""Gradients, optimizers, `training_info`, and training that continues in another framework."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Curves, Tallies, View

SUITE = Suite(
    Tag.DERIVATIVES,
    views=[
        View(
            "training",
            "Training",
            "Gradients, optimizers, and training that continues in another framework.",
            [
                Tallies(
                    "Optimizers, training_info and hand-overs",
                    ["training"],
                    ["subject", "scenario"],
                    "Subject",
                    without=["autograd", "gradient"],
                    note="native: the runner executes training_info itself. "
                    "driven: our driver runs its graphs on the runner. preserved: a transformer keeps it.",
                ),
                Tallies(
                    "Fine-tuning after import",
                    ["training/autograd"],
                    ["subject"],
                    "Operator",
                    note="The framework differentiates the imported model.",
                ),
                Tallies(
                    "The Gradient operator",
                    ["training/gradient"],
                    ["subject"],
                    "Operator",
                    note="The runner executes Gradient itself.",
                ),
                Curves(["training"]),
            ],
            place=70,
        )
    ],
)
