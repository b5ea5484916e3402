"""Gradients, optimizers, `training_info`, and training that continues in another framework."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Abilities, Curves, Tallies, View
from onnx_conformance.workers.roles import RUN_MODELS

SUITE = Suite(
    Tag.DERIVATIVES,
    views=[
        View(
            "training",
            "Training",
            "Gradients, optimizers, and training that continues in another framework.",
            [
                Abilities(
                    "Who can",
                    {
                        "Train by itself, from training_info": ["training/native"],
                        "Run training_info's graphs for a driver": ["training/driven"],
                        "Differentiate an imported model": ["training/autograd"],
                        "Execute the Gradient operator": ["training/gradient"],
                        "Take over training from another framework": ["training/handover"],
                    },
                ),
                Tallies(
                    "Optimizers, training_info and hand-overs",
                    ["training"],
                    ["subject", "scenario"],
                    "Subject",
                    without=["autograd", "gradient"],
                    note="native: the runner executes training_info itself. "
                    "driven: our driver runs its graphs on the runner.",
                    roles=RUN_MODELS,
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
                    roles=RUN_MODELS,
                ),
                Tallies(
                    "What transformers keep",
                    ["training"],
                    ["scenario"],
                    "Scenario",
                    note="A transformer trains nothing. A pass means that the model still means the same.",
                    roles=["transformer"],
                ),
                Curves(["training"]),
            ],
            place=70,
        )
    ],
)
