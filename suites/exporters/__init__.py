"""Programs in source frameworks, for exporters to turn into ONNX."""
