"""The subjects of one run, at the versions and with the patches that its settings name."""

import functools
from collections.abc import Iterable, Iterator

from harness.cache.store import BuildStep, Cache
from harness.cpp.trees import PINNED, choose_tree
from harness.cpp.upstream.files import all_tests, is_test_file, tests_below
from harness.errors import BadInputError
from harness.patches.applying import PatchedFiles, apply_patches
from harness.patches.diffs import is_inside
from harness.protocol.messages import XNNPACK
from harness.settings import Settings
from harness.subjects.cc import Cc
from harness.subjects.subject import SUBJECTS, Subject, subject_named
from harness.values.endpoints import Endpoint
from harness.wheels.releases import NEWEST
from harness.wheels.wheel import Wheel


class Subjects:
    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.cache = cache or Cache()
        self.wheel = Wheel(self.cache, settings.tf_version)
        self.tree = functools.cache(lambda: choose_tree(self.cache, settings.cc or PINNED))
        self._patched: PatchedFiles | None = None
        self._made: dict[str, Subject] = {}

    def __getitem__(self, name: str) -> Subject:
        if name not in self._made:
            self._made[name] = subject_named(name)(self.settings, self.cache, self.wheel, self.tree)
        return self._made[name]

    def __iter__(self) -> Iterator[Subject]:
        return (self[name] for name in sorted(SUBJECTS))

    def version_of(self, endpoint: Endpoint) -> str:
        return self[endpoint.subject].version()

    @functools.cached_property
    def test_file_total(self) -> int:
        return len(all_tests(self.tree().root(self.cache)))

    def lacking(self, endpoints: Iterable[Endpoint]) -> list[BuildStep]:
        """What is still to be built for these endpoints' stock workers."""
        steps = (self[each.subject].build_step(each.architecture) for each in endpoints)
        return self.cache.lacking(filter(None, steps))

    def apply_patches(self) -> PatchedFiles:
        """The first call plans and builds the stock workers that must say what they use."""
        if self._patched is None:
            self._patched = apply_patches(self.cache, list(self), self.settings.patches)
            for path in self.settings.unpatched:
                self._patched.texts.pop(path, None)
        return self._patched

    def check(self) -> None:
        """Raise now for a version, a tree or a patch that cannot be used, or does not compile."""
        if self.settings.places and self.settings.patches:
            raise BadInputError("--xarch-places is about stock TensorFlow, so it takes no patch")
        if self.settings.tf_version != NEWEST:
            self.wheel.folder()
        if self.settings.cc and self.tree().is_users_own:
            self[Cc.name].check_patched({})
        for op in self.settings.ops:
            if op != XNNPACK and not any(op in subject.ops() for subject in self):
                raise BadInputError(f"TensorFlow {self.tree()} has no op {op}")
        for test in self.settings.tests:
            self._check_test(test)
        self.apply_patches().check(self.settings.patches)

    def _check_test(self, path: str) -> None:
        root = self.tree().root(self.cache)
        is_there = (root / path).is_file() or path in self.apply_patches().tests
        if not is_inside(path) or not (
            (is_test_file(path) and is_there) or tests_below(root, path)
        ):
            raise BadInputError(
                f"TensorFlow {self.tree()} has no test {path}. Give a `*_test.cc` or a folder, "
                "from the root of the tree that `tf-crossarch source cc` shows."
            )
