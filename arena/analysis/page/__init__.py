"""Reviewed games as one HTML file. The script draws them, and knows no rule of chess."""
