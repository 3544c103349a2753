"""Pure functions from what was observed to a verdict, a cause and a smaller case."""
