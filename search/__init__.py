"""The search tree: gathering, back-up and proofs."""
