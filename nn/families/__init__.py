"""The kinds of network. Each is one encoding, recognised from the file."""
