"""Leela Chess Zero's networks: the file, the ONNX graph built from it, and the encoding."""
