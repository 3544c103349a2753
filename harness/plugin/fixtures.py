"""What the `xarch` fixture gives to a test in someone else's project."""

from harness.engine.client import Client
from harness.engine.pool import WorkerPool


class Endpoints:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool

    def __getitem__(self, endpoint: str) -> Client:
        """A client for the functions of `harness.operations`."""
        self._pool.connection(endpoint)
        return Client(self._pool, endpoint)
