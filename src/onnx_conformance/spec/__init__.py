"""What the installed onnx says: its schemas, its types and its file formats."""
