"""The kinds of cell. Each is one module with a subclass of `Scenario`."""
