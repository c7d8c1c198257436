"""Games and positions as text: the PGN and EPD that every command reads and writes."""
