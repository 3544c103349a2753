"""The subjects of one run, at the versions and with the patches that its settings name."""

import functools
from collections.abc import Iterator

from harness.environments.cache import Cache
from harness.environments.programs import Program
from harness.environments.releases import NEWEST
from harness.environments.settings import Settings
from harness.environments.wheels import Wheel
from harness.subjects.cc import Cc, tree_of
from harness.subjects.patching import apply_patches
from harness.subjects.subject import SUBJECTS, Subject, stock_endpoints, subject_named
from harness.values.endpoints import Endpoint


class Subjects:
    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.cache = cache or Cache()
        self.wheel = Wheel(self.cache, settings.tf_version)
        self.patched = functools.cache(lambda: apply_patches(list(self), settings.patches))
        self._made: dict[str, Subject] = {}

    def __getitem__(self, name: str) -> Subject:
        if name not in self._made:
            self._made[name] = subject_named(name)(self.settings, self.cache, self.wheel)
        return self._made[name]

    def __iter__(self) -> Iterator[Subject]:
        return (self[name] for name in sorted(SUBJECTS))

    def program(self, name: str) -> Program:
        """Builds whatever the endpoint needs."""
        endpoint = Endpoint(name)
        patched = self.patched().of(endpoint.subject)
        return self[endpoint.subject].program(endpoint.architecture, patched)

    def version_of(self, endpoint: Endpoint) -> str:
        return self[endpoint.subject].version()

    def still_to_compile(self) -> list[Endpoint]:
        """The endpoints of the main job that would keep it waiting for minutes."""
        slow = [each for each in stock_endpoints() if self[each.subject].is_slow_to_build]
        steps = {each: self[each.subject].build_step(each.architecture) for each in slow}
        return [each for each, step in steps.items() if step and not self.cache.has(step)]

    def _check_tree(self) -> None:
        """A user's own tree is refused now, and once, if it does not compile."""
        if tree_of(self).is_users_own:
            self[Cc.name].check_patched({})

    def check(self) -> None:
        """Raise now for a version or a patch that cannot be used."""
        if self.settings.tf_version != NEWEST:
            self.wheel.folder()
        if self.settings.cc:
            self._check_tree()
        self.patched().check(self.settings.patches)
