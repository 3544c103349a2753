"""Builds programs from a tree of TensorFlow's C++ source, with no list of its files."""
