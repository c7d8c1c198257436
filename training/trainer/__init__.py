"""The training loop, with its objective, inputs, checkpoints and history."""
