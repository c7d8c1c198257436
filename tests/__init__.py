"""The tests, in folders that mirror the source. Helpers lie beside the tests that share them."""
