"""Reading, writing and rewriting ONNX graphs."""
