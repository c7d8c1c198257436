"""Networks: their files, their encodings and the sessions that run them."""
