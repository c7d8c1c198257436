"""Runs a network on TensorRT, CUDA, WebGPU or the CPU, through ONNX Runtime."""
