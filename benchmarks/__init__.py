"""Speed, memory and strength, as ratios to a peer or a stated baseline."""
