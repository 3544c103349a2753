"""A pytest plugin that notes where a run in one process spends its time."""

import json
import time
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from harness.protocol.connection import Connection
from harness.protocol.frames import Message

FILE = "request-times.json"
"""In the report's folder."""
START = "start"
"""In place of an operation's name: the wait for a worker's handshake."""


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    seconds: dict[str, float] = defaultdict(float)
    request, read_hello = Connection.request, Connection._read_hello

    def timed(key: str, work: Any, *arguments: object) -> Any:
        started = time.perf_counter()
        try:
            return work(*arguments)
        finally:
            seconds[key] += time.perf_counter() - started

    def timed_request(connection: Connection, message: Message) -> Any:
        return timed(f"{connection._name} {message['operation']}", request, connection, message)

    def timed_hello(connection: Connection) -> Any:
        return timed(f"{connection._name} {START}", read_hello, connection)

    with mock.patch.multiple(Connection, request=timed_request, _read_hello=timed_hello):
        result = yield
    Path(session.config.option.xarch_report, FILE).write_text(json.dumps(seconds))
    return result
