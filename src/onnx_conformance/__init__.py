"""A conformance suite and coverage dashboard for ONNX backends."""

from time import time_ns

IMPORTED_NS = time_ns()
"""A file that has changed since then may not be the code that this process runs."""
