"""Shows progress: as one live bar on a terminal, and otherwise as plain lines."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from harness.progress import SetUp, displays, progress

_PREFIX = "tf-crossarch: "
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress_shown(stream: TextIO, is_shared: bool = False) -> Iterator["Writer"]:
    """`is_shared` says that another writer may have left a line open, as pytest's dots do."""
    writer = Writer(stream, is_shared)
    progress.addHandler(writer)
    progress.setLevel(logging.INFO)
    displays.append(writer.showing)
    try:
        yield writer
    finally:
        displays.remove(writer.showing)
        progress.removeHandler(writer)


def status_of(set_up: SetUp) -> str:
    minutes = set_up.seconds_left / 60
    left = "under a minute" if minutes < 1 else f"about {math.floor(minutes + 0.5)} min"
    return f"{set_up.steps_done} of {len(set_up.steps)} steps done, {left} to go"


def _activity_of(set_up: SetUp) -> str:
    return "; ".join(step.title for step in set_up.running)


class Writer(logging.Handler):
    def __init__(self, stream: TextIO, is_shared: bool) -> None:
        super().__init__()
        self.is_brief = False
        """Among pytest's dots: a set-up then gets one line, and only if it takes long."""
        self._stream = stream
        self._lead = "\n" * is_shared
        self._print: Callable[[str], None] = self._print_plainly

    def emit(self, record: logging.LogRecord) -> None:
        self._print(_PREFIX + record.getMessage())

    def showing(self, set_up: SetUp) -> contextlib.AbstractContextManager[None]:
        return self._briefly(set_up) if self.is_brief else self._in_full(set_up)

    @contextlib.contextmanager
    def _briefly(self, set_up: SetUp) -> Iterator[None]:
        def tell() -> None:
            self._print(f"{_PREFIX}a cell is waiting for {_activity_of(set_up)}")

        timer = threading.Timer(_SECONDS_BETWEEN_LINES, tell)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextlib.contextmanager
    def _in_full(self, set_up: SetUp) -> Iterator[None]:
        titles = "; ".join(step.title for step in set_up.steps)
        self._print(f"{_PREFIX}setting up {titles}")
        lead, self._lead = self._lead, ""
        try:
            with self._as_a_bar(set_up) if self._stream.isatty() else self._as_lines(set_up):
                yield
            self._print(f"{_PREFIX}set-up took {time.monotonic() - set_up.began:.0f} s")
        finally:
            self._lead = lead

    def _print_plainly(self, line: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # After a hang-up there is no terminal.
            print(self._lead + line, file=self._stream, flush=True)

    @contextlib.contextmanager
    def _as_lines(self, set_up: SetUp) -> Iterator[None]:
        def watch() -> None:
            told, when = 0, time.monotonic()
            while not has_ended.wait(_SECONDS_BETWEEN_LOOKS):
                done = set_up.steps_done
                is_due = done != told or time.monotonic() - when > _SECONDS_BETWEEN_LINES
                if is_due and set_up.running:
                    told, when = done, time.monotonic()
                    self._print(f"{_PREFIX}{status_of(set_up)}. Now: {_activity_of(set_up)}")

        has_ended = threading.Event()
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            has_ended.set()
            watcher.join()

    @contextlib.contextmanager
    def _as_a_bar(self, set_up: SetUp) -> Iterator[None]:
        # Here, since most runs build nothing, and every command would wait for the import.
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def picture() -> Group:
            row = Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(1, set_up.share_done, width=30), status_of(set_up))
            return Group(row, Text(_activity_of(set_up), "dim", overflow="ellipsis", no_wrap=True))

        console = Console(file=self._stream, markup=False, highlight=False, emoji=False)
        self._print = lambda line: console.print(line, soft_wrap=True)
        try:
            with Live(
                console=console,
                get_renderable=picture,
                refresh_per_second=1 / _SECONDS_BETWEEN_LOOKS,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            ):
                yield
        finally:
            self._print = self._print_plainly
