"""The training loop, with its objective, loader, checkpoints and history."""
