"""Our fixes for TensorFlow's faults, as commits that its reviewers could merge."""
