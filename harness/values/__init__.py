"""Bit-exact values, and the names of the things that are tested. No I/O, no TensorFlow."""
