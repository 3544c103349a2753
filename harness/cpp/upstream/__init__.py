"""TensorFlow's own C++ tests: which there are, what each needs, and how it is built."""
