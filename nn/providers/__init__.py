"""Runs a network on TensorRT, CUDA or the CPU, through ONNX Runtime."""
