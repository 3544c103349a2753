"""Links one of TensorFlow's test files, unchanged, into a worker that can run its cases."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.contents import Contents, record
from harness.cpp.file_lists import groups_among
from harness.cpp.flags import CPP
from harness.cpp.libraries import FOR_TESTS
from harness.cpp.linking import Linked, Linker, UnbuildableError
from harness.cpp.objects import ObjectStore, Options
from harness.cpp.recipe import OptionsFor, Recipe, overlay_of
from harness.cpp.sources import GENERATED, Sources, is_for_us
from harness.cpp.upstream.files import is_test_file
from harness.cpp.upstream.generated import MUTABLE_SCHEMA, with_missing_headers
from harness.probes.changes import Probes
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

_TESTING = f"{FOR_TESTS}/"
_GOOGLETEST = (f"{_TESTING}googletest/googletest/", f"{_TESTING}googletest/googlemock/")
_INCLUDES = (*_GOOGLETEST, *(f"{at}include/" for at in (*_GOOGLETEST, f"{_TESTING}benchmark/")))
_RUNNER = (
    "worker/gtest/cases.cc",
    f"{_GOOGLETEST[0]}src/gtest-all.cc",
    f"{_GOOGLETEST[1]}src/gmock-all.cc",
)
_FOR_TESTING = Options((*CPP, "-O0", "-DBENCHMARK_STATIC_DEFINE", '-DBENCHMARK_VERSION=""'))
_INCLUDE = re.compile(r'^ *# *include "(\S+)"', re.MULTILINE)
_MAIN = re.compile(r"^(?:GTEST_API_ )?int main\(", re.MULTILINE)
_SECONDS_FOR_A_TEST, _SECONDS_FOR_GOOGLETEST = 12, 40


@dataclass(frozen=True)
class Programs:
    recipe: Recipe
    architecture: Architecture

    def shared(self) -> BuildStep:
        """A worker with no test in it, so that what all tests need is compiled only once."""
        recipe, stock = self.recipe, self.recipe.stock(self.architecture)

        def build(cache: Cache, folder: Path) -> None:
            base, sources = Contents.of(cache.get(stock)), self._sources(None, usual)
            options, roots = self._options(sources, ()), [*base.roots, *_RUNNER]
            groups = [*base.groups_without(()), *groups_among(usual, sources, options)]
            linker = self._linker(sources, options, {})
            with cache.locked(f"googletest-{self.architecture.name}"):  # The subjects share it.
                linked = linker.link(roots, folder / "worker", [*base.linked, *usual], groups)
            record(folder, Linked(roots, linked, {}))

        usual = recipe.listed(f"{recipe.name}-tests")
        name = f"{recipe.name}-{self.architecture.name}-googletest"
        title = f"GoogleTest with {recipe.title} for {self.architecture.name}"
        return BuildStep(name, [stock, usual], build, title, _SECONDS_FOR_GOOGLETEST, [stock])

    def of(
        self, test: str, changed: Mapping[str, bytes], probes: Mapping[str, Probes]
    ) -> BuildStep:
        """If the test cannot be built, the folder's `Contents` say why."""
        probes = {path: each for path, each in probes.items() if each}

        def build(cache: Cache, folder: Path) -> None:
            base = Contents.of(cache.get(shared))
            with overlay_of(changed, folder) as overlay:
                sources = self._sources(overlay, [*base.linked, test])
                record(folder, self._link(test, base, sources, changed, probes, folder / "worker"))

        shared, cpu = self.shared(), self.architecture.name
        name = f"{self.recipe.name}-{cpu}-{'patched-' * bool(changed)}test"
        inputs = [shared, test, dict(changed), probes]
        title = f"{Path(test).stem} for {cpu}"
        return BuildStep(
            name, inputs, build, title, _SECONDS_FOR_A_TEST, [shared], is_one_of_many=True
        )

    def _link(
        self,
        test: str,
        base: Contents,
        sources: Sources,
        changed: Collection[str],
        probes: Mapping[str, Probes],
        worker: Path,
    ) -> Linked:
        if not sources.path(test):
            return Linked([], {}, {test: "there is no such file"})
        own = (name for name in _included(sources, [test])[0] if not is_for_us(name))
        ops = self.recipe.ops_for_a_test("".join(map(sources.text, own)))
        optional = {op: self.recipe.files_for(op, BY_NAME) for op in ops}
        likely = [*base.linked, *self.recipe.likely_kernels(set().union(*optional.values()))]
        # The file that it tests may only register something, and then no symbol leads to it.
        if sources.path(tested := test.replace("_test.cc", ".cc")):
            optional[tested] = {tested}
        linker = self._linker(sources, self._options(sources, ops), probes)
        roots = [*base.roots, *self.recipe.files_added(changed), test]
        groups = base.groups_without(changed)
        try:
            return linker.link_what_can_be(roots, optional, worker, likely, groups)
        except UnbuildableError as error:
            obstacle = error.obstacles.get(test) or min(error.obstacles.values(), key=str)
            return Linked([], {}, {test: obstacle.summary})

    def _sources(self, overlay: Path | None, files: Collection[str]) -> Sources:
        """With whatever Bazel would generate for these files, and for their helpers."""
        cache, libraries = self.recipe.cache, self.recipe.tree.libraries
        folder = cache.get(libraries.step) / FOR_TESTS
        sources = self.recipe.sources(overlay).adding(_TESTING, [folder], _INCLUDES)
        headers, _ = _included(sources, [name for name in files if not is_for_us(name)])
        helpers = (f"{name.removesuffix('.h')}.cc" for name in headers if not is_for_us(name))
        _, missing = _included(sources, [*headers, *helpers])
        sources = with_missing_headers(cache, libraries, sources, missing)
        sources.compilable = [name for name in sources.names if _may_serve_a_test(sources, name)]
        return sources

    def _options(self, sources: Sources, ops: Collection[str]) -> OptionsFor:
        plain = self.recipe.options(self.architecture, sources)
        wanted = dict.fromkeys(ops, BY_NAME)
        usual = self.recipe.kernel_options(self.architecture, plain, wanted, False)

        def options(source: str) -> Options:
            if source.startswith(_TESTING) or source in _RUNNER:
                return _FOR_TESTING
            text, found = sources.text(source), (usual if is_for_us(source) else plain)(source)
            if MUTABLE_SCHEMA in text:  # The precompiled one has the same include guard.
                found = replace(found, header=None)
            if is_test_file(source) and _MAIN.search(text):
                found = replace(found, prelude="#define main UnusedMain\n")
            return found

        return options

    def _linker(
        self, sources: Sources, options: OptionsFor, probes: Mapping[str, Probes]
    ) -> Linker:
        recipe, architecture = self.recipe, self.architecture
        flags = [*recipe.kernel_link_flags(architecture), *recipe.link_flags(architecture)]
        flags += recipe.tree.libraries.link_flags  # TFLite's tests use parts of TSL.
        return Linker(ObjectStore(recipe.cache, architecture, sources, probes), options, flags)


def _included(sources: Sources, files: Collection[str]) -> tuple[set[str], set[str]]:
    """These with all of the tree's that they include, and the includes that it lacks."""
    found, missing, pending = {*files}, set(), [*files]
    while pending:
        for spelling in _INCLUDE.findall(sources.text(pending.pop())):
            if (name := sources.included_by(spelling)) is None:
                missing.add(spelling)
            elif name not in found and name.startswith(("tensorflow/", "third_party/")):
                found.add(name)
                pending.append(name)
    return found, missing


def _may_serve_a_test(sources: Sources, name: str) -> bool:
    """As `is_for_us`, but with the helpers of tests. Of two variants, the one without hardware."""
    if not name.endswith((".c", ".cc")) or name.endswith("_test.cc"):
        return False
    if name.startswith(_GOOGLETEST):  # `_RUNNER` has all of it.
        return False
    has_variant = not name.startswith(GENERATED) and sources.path(f"{name[:-3]}_disabled.cc")
    return is_for_us(re.sub("test|mock|benchmark", "x", name)) and not has_variant
