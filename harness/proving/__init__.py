"""Compares runs with and without a patch, for `prove` and `mutants`."""
