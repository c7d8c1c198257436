"""NVIDIA's cards, through CUDA and TensorRT."""
