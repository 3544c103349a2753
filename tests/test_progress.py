import contextlib
import io
import itertools
import os
import pty
import threading
from types import SimpleNamespace

import pytest

from harness import display, progress
from harness.cache.store import BuildStep, Cache
from harness.display import progress_shown
from tests.processes import eventually


def set_up_until(folder, is_seen):
    """Two steps, of which the second lasts until the display has told of it."""

    def build(_cache, place):
        (place / "file").touch()

    first = BuildStep("first", 1, build, "the [bold]compiler", 5)
    last = BuildStep("last", 1, lambda *a: (eventually(is_seen), build(*a)), "the rest", 5, [first])
    for _ in range(2):
        Cache(folder).get(last)


def test_with_no_terminal_it_is_plain_lines_that_begin_on_their_own(tmp_path):
    with progress_shown(output := io.StringIO(), is_shared=True):
        set_up_until(tmp_path, lambda: "1 of 2" in output.getvalue())
    lines = output.getvalue().splitlines()
    assert lines[:2] == ["", "tf-crossarch: setting up the [bold]compiler; the rest"]
    assert lines[-2] == "tf-crossarch: 1 of 2 steps done, under a minute to go. Now: the rest"
    assert lines[-1].startswith("tf-crossarch: set-up took ")


def test_among_the_dots_it_is_one_line_and_only_for_a_long_wait(tmp_path, monkeypatch):
    with progress_shown(output := io.StringIO(), is_shared=True) as writer:
        writer.is_brief = True
        set_up_until(tmp_path / "short", lambda: True)
        monkeypatch.setattr(display, "_SECONDS_BETWEEN_LINES", 1)
        set_up_until(tmp_path / "long", output.getvalue)
    assert output.getvalue() == "\ntf-crossarch: a cell is waiting for the rest\n"


def test_on_a_terminal_it_is_one_bar(tmp_path, monkeypatch):
    def read():
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                seen.extend(chunk)

    monkeypatch.setenv("TERM", "xterm")
    (screen, terminal), seen = pty.openpty(), bytearray()
    (reader := threading.Thread(target=read)).start()
    with open(terminal, "w", encoding="utf-8") as stream, progress_shown(stream):
        set_up_until(tmp_path, lambda: b"1 of 2 steps done" in seen)
    reader.join()
    os.close(screen)
    assert "━" in seen.decode() and b"[bold]compiler" in seen and b"Now:" not in seen


@pytest.mark.parametrize("slowness", [0.5, 1, 2])
def test_the_estimate_does_not_jump_and_comes_right(monkeypatch, slowness):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    now, whole, ends = 0, 600 * slowness, []
    set_up = progress.SetUp()
    set_up.steps = [step := progress.Step("compiling", 1200, began=0)]
    for percent in range(95):
        # The longest files come first, so the first tenth of them takes a fifth of the time.
        now, step.share_done = whole * percent / 100, max(percent / 2, percent * 9 / 8 - 12.5) / 100
        ends.append(now + set_up.seconds_left)
    assert max(abs(a - b) for a, b in itertools.pairwise(ends)) < whole / 20
    assert ends[-1] == pytest.approx(whole, rel=0.05)
