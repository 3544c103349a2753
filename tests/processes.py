"""Finding and awaiting the processes that a test started."""

import contextlib
import time
from pathlib import Path

# A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
INTERRUPTIBLE = ["env", "--default-signal=INT"]


def processes_with(mark):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def descendants(pid):
    found = set()
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found |= {child, *descendants(child)}
    return found


def is_alive(pid):
    with contextlib.suppress(OSError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "what the test waited for never happened"
        time.sleep(0.05)
    return value
