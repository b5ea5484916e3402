"""The executable specification: our own reading of each operator version's text."""

from onnx_conformance.oracle.arithmetic import Arithmetic
from onnx_conformance.oracle.evaluator import Answer, best_values, evaluate
from onnx_conformance.oracle.expected import Expected
from onnx_conformance.oracle.meanings import UnknownOperatorError

__all__ = ["Answer", "Arithmetic", "Expected", "UnknownOperatorError", "best_values", "evaluate"]
