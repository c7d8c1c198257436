"""UCI text in and out."""
