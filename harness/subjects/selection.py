"""The subjects of one run, at the versions and with the patches that its settings name."""

import functools
from collections.abc import Iterator, Mapping

from harness.environments.cache import Cache
from harness.environments.cpp.trees import choose_tree
from harness.environments.programs import KernelWorker, Ops, Program
from harness.environments.releases import NEWEST
from harness.environments.settings import Settings
from harness.environments.wheels import Wheel
from harness.errors import BadInputError
from harness.subjects.cc import Cc
from harness.subjects.patching import apply_patches
from harness.subjects.subject import SUBJECTS, Subject, stock_endpoints, subject_named
from harness.subjects.tree_choice import tree_for_patches
from harness.values.endpoints import Endpoint


class Subjects:
    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.cache = cache or Cache()
        self.wheel = Wheel(self.cache, settings.tf_version)
        self.tree = functools.cache(
            lambda: choose_tree(
                self.cache, settings.cc or tree_for_patches(self.cache, settings.patches)
            )
        )
        self.patched = functools.cache(lambda: apply_patches(list(self), settings.patches))
        self._made: dict[str, Subject] = {}

    def __getitem__(self, name: str) -> Subject:
        if name not in self._made:
            self._made[name] = subject_named(name)(self.settings, self.cache, self.wheel, self.tree)
        return self._made[name]

    def __iter__(self) -> Iterator[Subject]:
        return (self[name] for name in sorted(SUBJECTS))

    def program(self, name: str) -> Program:
        """Builds whatever the endpoint needs."""
        endpoint = Endpoint(name)
        return self[endpoint.subject].program(endpoint.architecture, self._files(endpoint))

    def worker_with(self, endpoint: Endpoint, ops: Ops) -> KernelWorker:
        return self[endpoint.subject].worker_with(endpoint.architecture, ops, self._files(endpoint))

    def version_of(self, endpoint: Endpoint) -> str:
        return self[endpoint.subject].version()

    def still_to_compile(self) -> list[Endpoint]:
        """The endpoints of the main job that would keep it waiting for minutes."""
        slow = [each for each in stock_endpoints() if self[each.subject].is_slow_to_build]
        steps = {each: self[each.subject].build_step(each.architecture) for each in slow}
        return [each for each, step in steps.items() if step and not self.cache.has(step)]

    def _files(self, endpoint: Endpoint) -> Mapping[str, bytes]:
        """Those that are built afresh: because a patch changes them, or to put probes in."""
        watched = self[endpoint.subject].watched_files if endpoint.is_big_endian else ()
        probed = {file.path: file.source for file in watched if file.probes}
        return probed or self.patched().of(endpoint.subject)

    def _check_tree(self) -> None:
        """A user's own tree is refused now, and once, if it does not compile."""
        if self.tree().is_users_own:
            self[Cc.name].check_patched({})

    def check(self) -> None:
        """Raise now for a version or a patch that cannot be used."""
        if self.settings.places and self.settings.patches:
            raise BadInputError("--xarch-places is about stock TensorFlow, so it takes no patch")
        if self.settings.tf_version != NEWEST:
            self.wheel.folder()
        if self.settings.cc:
            self._check_tree()
        for op in self.settings.ops:
            if not any(op in subject.ops() for subject in self):
                raise BadInputError(f"TensorFlow {self.tree()} has no op {op}")
        self.patched().check(self.settings.patches)
