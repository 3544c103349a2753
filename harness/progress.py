"""How far long work has come: a log for remarks, and a count of the steps of set-up."""

import contextlib
import contextvars
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

progress = logging.getLogger("harness.progress")

# The estimate starts from the steps' usual times, and trusts the pace seen as this share is passed.
_SHARE_TO_TRUST_THE_PACE = 0.25
_MOST_OF_AN_UNFINISHED_STEP = 0.95
_MOST_CORES_KEPT_BUSY = 6


@dataclass
class Step:
    title: str
    seconds: float
    """The CPU time that it usually takes."""
    began: float | None = None
    share_done: float | None = None
    """If it can tell. Otherwise the clock is taken for it."""
    has_ended: bool = False

    @property
    def seconds_done(self) -> float:
        if self.has_ended or self.began is None:
            return self.seconds * self.has_ended
        by_the_clock = (time.monotonic() - self.began) / self.seconds
        share = by_the_clock if self.share_done is None else self.share_done
        return self.seconds * min(share, _MOST_OF_AN_UNFINISHED_STEP)


class SetUp:
    """Steps that are shown as one whole."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.began = time.monotonic()

    @property
    def running(self) -> list[Step]:
        return [step for step in self.steps if step.began is not None and not step.has_ended]

    @property
    def steps_done(self) -> int:
        return sum(step.has_ended for step in self.steps)

    @property
    def share_done(self) -> float:
        return sum(step.seconds_done for step in self.steps) / self._seconds

    @property
    def seconds_left(self) -> float:
        share, elapsed = self.share_done, time.monotonic() - self.began
        cores = min(len(os.sched_getaffinity(0)), _MOST_CORES_KEPT_BUSY)
        usual = self._seconds / cores * _SHARE_TO_TRUST_THE_PACE
        return (1 - share) * (elapsed + usual) / (share + _SHARE_TO_TRUST_THE_PACE)

    @property
    def _seconds(self) -> float:
        return sum(step.seconds for step in self.steps)


Display = Callable[[SetUp], contextlib.AbstractContextManager[object]]
displays: list[Display] = []
"""The last one shows each set-up while it lasts."""
_set_up: contextvars.ContextVar[SetUp | None] = contextvars.ContextVar("set-up", default=None)
_step: contextvars.ContextVar[Step | None] = contextvars.ContextVar("step", default=None)
_choosing = threading.Lock()


@contextlib.contextmanager
def expecting(seconds_by_title: Mapping[str, float]) -> Iterator[None]:
    """These steps, and any others that begin inside, are one set-up."""
    with contextlib.ExitStack() as afterwards:
        set_up = _set_up.get() or SetUp()
        with _choosing:
            waiting = {step.title for step in set_up.steps if not step.has_ended}
            set_up.steps += [Step(*e) for e in seconds_by_title.items() if e[0] not in waiting]
        if set_up.steps and _set_up.get() is None:
            afterwards.callback(_set_up.reset, _set_up.set(set_up))
            for display in displays[-1:]:
                afterwards.enter_context(display(set_up))
        yield


@contextlib.contextmanager
def doing(title: str, seconds: float) -> Iterator[None]:
    with expecting({title: seconds}):
        set_up = _set_up.get()
        assert set_up
        like = [step for step in set_up.steps if step.title == title]
        step = next((step for step in like if not step.has_ended), like[-1])
        step.began, token = time.monotonic(), _step.set(step)
        try:
            yield
            step.has_ended = True
        finally:
            _step.reset(token)


def tell_share_done(share: float) -> None:
    """Of the step that the caller is part of. It never goes back, though more work may turn up."""
    if step := _step.get():
        step.share_done = max(share, step.share_done or 0)
