"""CrazyAra's networks for chess, also called ClassicAra's."""
