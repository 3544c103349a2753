"""tf-crossarch: big-endian continuous integration for TensorFlow."""
