"""The rules of chess and Chess960, and their notation."""
