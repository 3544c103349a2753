"""The cache: its steps and their keys, and its pruning, export and import."""
