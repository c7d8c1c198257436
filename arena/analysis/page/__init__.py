"""Reviewed games as one HTML file. `report.js` draws them, and knows no rule of chess."""
