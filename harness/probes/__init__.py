"""Finds the lines that a patch changes, and makes a worker say which of them it runs."""
