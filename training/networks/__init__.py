"""The networks that can be trained, in PyTorch, and their export to ONNX."""
