"""Which byte order a model was written in, and what its tensors therefore mean."""
