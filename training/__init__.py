"""Making data and networks."""
