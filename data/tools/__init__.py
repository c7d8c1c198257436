"""What the `data` commands do: converting, interleaving, shuffling and counting."""
