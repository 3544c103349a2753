"""What a runner hands back: a running worker's input, output and fate."""

from typing import Protocol

_LOG_BYTES_KEPT = 8192


class Channel(Protocol):
    def write(self, data: bytes) -> None: ...

    def read(self, size: int, /) -> bytes:
        """Fewer bytes than asked for only once the worker has ended."""

    def ending(self) -> tuple[int | None, str]:
        """For a worker that stopped talking: its exit status, if known, and its last words.

        The status is the negated signal number if a signal ended it.
        """

    def kill(self) -> None:
        """End the worker and wake any blocked read or write. Safe from any thread."""

    def close(self) -> None:
        """End the worker and leave nothing of it behind."""


class LogTail:
    """The end of a worker's standard error, however much it prints."""

    def __init__(self) -> None:
        self._kept = b""

    def add(self, data: bytes) -> None:
        self._kept = (self._kept + data)[-_LOG_BYTES_KEPT:]

    def __str__(self) -> str:
        return self._kept.decode(errors="replace").strip()
