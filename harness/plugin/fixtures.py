"""What the `xarch` fixture gives to a test in someone else's project."""

from harness.engine.client import Client
from harness.engine.lab import Lab


class Endpoints:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def __getitem__(self, endpoint: str) -> Client:
        """A client for the functions of `harness.operations`."""
        self._lab.connection(endpoint)
        return Client(self._lab, endpoint)
