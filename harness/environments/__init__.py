"""Builds the subjects from packages, into the cache, with no root and no change to the host."""
