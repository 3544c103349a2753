"""Patches to TensorFlow: reading and applying a diff, and our own fixes and mutants."""
