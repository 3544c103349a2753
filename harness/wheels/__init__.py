"""TensorFlow's wheels: choosing one, installing it, and finding valid calls of its ops."""
