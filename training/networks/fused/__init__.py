"""The native network's training step on a CPU, in kernels of its own."""
