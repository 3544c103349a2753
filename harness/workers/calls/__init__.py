"""Finds valid calls of ops by asking a wheel. It runs once for each wheel, on its Python."""
