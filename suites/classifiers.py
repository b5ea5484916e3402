"""What the models of ai.onnx.ml have in common."""

from typing import Any

from onnx_conformance.spec.types import DType

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
"""In the order of TreeEnsemble's numbers for them."""


def class_labels(count: int, dtype: DType, integers: str) -> dict[str, Any]:
    """Labels that are not their own positions. `integers` ends the name of the attribute for integer ones."""
    if dtype == object:
        return {"classlabels_strings": ["spam", "ham", "naïve", "eggs"][:count]}
    return {f"classlabels_{integers}": [30, -10, 2**40, 20][:count]}
