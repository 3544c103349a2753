"""Short programs with state, as plain data, and the graphs and TFLite models that they become."""
