"""The host's own view of TensorFlow's files, which shares no byte-order code with it."""
