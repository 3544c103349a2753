"""Where a worker runs. A runner starts a program and knows nothing of TensorFlow."""
