"""A conformance suite and coverage dashboard for ONNX backends."""
