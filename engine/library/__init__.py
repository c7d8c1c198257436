"""The engine as a Python library: `Engine`, the tree that it returns, and its analyses."""
