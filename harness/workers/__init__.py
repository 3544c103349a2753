"""Code that runs beside TensorFlow. It imports nothing from the rest of the harness."""
