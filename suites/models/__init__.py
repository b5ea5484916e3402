"""Real architectures at reduced width, and pre-processing inside the graph, run end to end."""

from onnx_conformance.cases.suites import Suite, Tag
from onnx_conformance.cases.views import Checklist, Tallies, View

CHECKLISTS = {
    "TinyYolo": "Add BatchNormalization Conv LeakyRelu MaxPool Mul",
    "ArcFace": """Acos Add BatchNormalization Conv Cos Dropout Flatten Gemm Identity InstanceNormalization
        LpNormalization Mul PRelu Reshape Sub""",
    "Bidaf": """Abs Add ArgMax Cast Ceil Clip Compress Concat ConstantOfShape Conv Dropout Gather Hardmax Log LSTM
        MatMul ReduceMax ReduceSum Relu Shape Sigmoid Slice Squeeze Sub Sum Transpose Unsqueeze""",
}
"""The operators that a runner must have to be ready for each model."""
_NOTE = "The operator suite's cases in the versions and types that the float32 model has."

SUITE = Suite(
    Tag.NONE,
    views=[
        View(
            "models",
            "Models",
            "Real architectures at reduced width, and for each a checklist of the operators that it needs.",
            [
                Tallies("End to end", ["models"], ["subject", "scenario", "type"], "Model"),
                *(
                    Checklist(f"Ready for {name}?", [f"models/{name}/float32"], operators.split(), _NOTE)
                    for name, operators in CHECKLISTS.items()
                ),
            ],
            place=80,
        )
    ],
)
