"""Which steps a job still has to build. Making a plan builds nothing."""

from collections.abc import Iterable

from harness.cache.store import BuildStep, Cache
from harness.progress import progress


class BuildPlan:
    def __init__(self, cache: Cache, wanted: Iterable[BuildStep | None]) -> None:
        self._cache = cache
        missing = {step.folder_name: step for step in wanted if step and not cache.has(step)}
        self.steps = [*missing.values()]

    def announce(self) -> None:
        if self.steps:
            progress.info("to build: %s", ", ".join(step.name for step in self.steps))

    def carry_out(self) -> None:
        self.announce()
        for number, step in enumerate(self.steps, 1):
            self._cache.get(step)
            progress.info("built %d of %d", number, len(self.steps))
