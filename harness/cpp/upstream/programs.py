"""Links one of TensorFlow's test files, unchanged, into a worker that can run its cases."""

import functools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.contents import Contents, record
from harness.cpp.definitions import Definitions
from harness.cpp.file_lists import groups_among, with_last_list
from harness.cpp.flags import CPP
from harness.cpp.linking import Linked, Linker, UnbuildableError
from harness.cpp.objects import Header, ObjectStore, Options
from harness.cpp.recipe import OptionsFor, Recipe, overlay_of
from harness.cpp.sources import WORKER, Sources, is_for_us
from harness.cpp.upstream.files import is_test_file
from harness.cpp.upstream.generated import MUTABLE_SCHEMA
from harness.cpp.upstream.sources import GOOGLETEST, TESTING, SourcesForTests
from harness.probes.changes import Probes
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

_RUNNER = (
    "worker/gtest/cases.cc",
    f"{GOOGLETEST[0]}src/gtest-all.cc",
    f"{GOOGLETEST[1]}src/gmock-all.cc",
)
_FOR_TESTING = Options(
    (*CPP, "-O0", "-DBENCHMARK_STATIC_DEFINE", '-DBENCHMARK_VERSION=""', "-Dmkstemp=mkstemp_here")
)
_PRECOMPILED = "worker/gtest/precompiled.h"
_LITE_HELPER = "tensorflow/lite/kernels/test_util.h"
HELPERS = {
    _LITE_HELPER: "tensorflow/lite/kernels/bucketize_test.cc",
    "tensorflow/core/data/dataset_test_base.h": (
        "tensorflow/core/kernels/data/filter_dataset_op_test.cc"
    ),
}
"""Those that have a list of files, each with a typical test."""
# Its tests infer shapes and build graphs. The kernels of all the ops there would take minutes.
_NAMING_OPS = "tensorflow/core/framework/"
_STATUS_MACRO = re.compile(r"\b(ASSERT|EXPECT)_OK")
_MAIN = re.compile(r"^(?:GTEST_API_ )?int main\(", re.MULTILINE)
_SECONDS_FOR_A_TEST, _SECONDS_FOR_GOOGLETEST = 12, 40


@dataclass(frozen=True)
class _Wanted:
    test: str
    more_ops: Collection[str]
    changed: Collection[str]
    probes: Mapping[str, Probes]


class Programs:
    def __init__(self, recipe: Recipe, architecture: Architecture) -> None:
        self.recipe, self.architecture = recipe, architecture
        self._stock_sources = SourcesForTests(recipe, None)

    @functools.cached_property
    def shared(self) -> BuildStep:
        """A worker with no test in it, so that what all tests need is compiled only once."""
        recipe, stock = self.recipe, self.recipe.stock(self.architecture)

        def build(cache: Cache, folder: Path) -> None:
            base, searched = Contents.of(cache.get(stock)), self._stock_sources.serving(usual)
            options, roots = self._options(searched.sources, ()), [*base.roots, *_RUNNER]
            groups = [*base.groups_without(()), *groups_among(usual, searched.sources, options)]
            linker = self._linker(searched, options, {})
            with cache.locked(f"googletest-{self.architecture.name}"):  # The subjects share it.
                linked = linker.link(roots, folder / "worker", [*base.linked, *usual], groups)
            record(folder, Linked(roots, linked, {}))

        usual = recipe.listed(f"{recipe.name}-tests")
        name = f"{recipe.name}-{self.architecture.name}-googletest"
        title = f"GoogleTest with {recipe.title} for {self.architecture.name}"
        return BuildStep(name, [stock, usual], build, title, _SECONDS_FOR_GOOGLETEST, [stock])

    def of(
        self,
        test: str,
        changed: Mapping[str, bytes],
        probes: Mapping[str, Probes],
        more_ops: Collection[str] = (),
        is_kept: bool = True,
    ) -> BuildStep:
        """If the test cannot be built, the folder's `Contents` say why.

        A program that is not kept is this process's own, to discard when it has run.
        """
        probes = {path: each for path, each in probes.items() if each}

        def build(cache: Cache, folder: Path) -> None:
            base = Contents.of(cache.get(self.shared))
            with overlay_of(changed, folder) as overlay:
                sources = SourcesForTests(self.recipe, overlay) if overlay else self._stock_sources
                wanted = _Wanted(test, more_ops, changed, probes)
                record(folder, self._link(wanted, base, sources, folder / "worker"))

        cpu = self.architecture.name
        name = f"{self.recipe.name}-{cpu}-{'patched-' * bool(changed)}test"
        inputs = [
            self.shared,
            test,
            dict(changed),
            probes,
            sorted(more_ops),
            is_kept or os.getpid(),
        ]
        title = f"{Path(test).stem} for {cpu}" if is_kept else ""
        return BuildStep(
            name, inputs, build, title, _SECONDS_FOR_A_TEST, [self.shared], is_one_of_many=True
        )

    def _link(
        self, wanted: _Wanted, base: Contents, files: SourcesForTests, worker: Path
    ) -> Linked:
        recipe, test = self.recipe, wanted.test
        tested = test.replace("_test.cc", ".cc")
        searched = files.serving([test, tested])
        if not (sources := searched.sources).path(test):
            return Linked([], {}, {test: "there is no such file"})
        own = [name for name in files.included([test])[0] if not is_for_us(name)]
        only_names_ops = test.startswith(_NAMING_OPS)
        named = () if only_names_ops else recipe.ops_for_a_test("".join(map(sources.text, own)))
        ops = {*named, *wanted.more_ops}
        optional = {op: recipe.files_for(op, BY_NAME) for op in sorted(ops)}
        optional |= {file: {file} for file in recipe.definitions_for(test) if only_names_ops}
        # The file that it tests may only register something, and then no symbol leads to it.
        if sources.path(tested):
            optional[tested] = {tested, *recipe.definitions_for(tested)}
        usual = [*base.linked, *recipe.likely_kernels(set().union(*optional.values()))]
        # A list saves ten rounds of the search, for each of the many tests that share a helper.
        usual += (file for name in HELPERS if name in own for file in recipe.listed(list_for(name)))
        options = self._options(sources, ops)
        roots = [*base.roots, *recipe.files_added(wanted.changed), test]
        groups = base.groups_without(wanted.changed)

        def link(likely: Sequence[str]) -> Linked:
            linker = self._linker(searched, options, wanted.probes)
            linker.require(test)  # Before minutes go on its kernels.
            return linker.link_what_can_be(roots, optional, worker, [*usual, *likely], groups)

        try:
            key = [recipe.tree.name, test, sorted(ops), sorted(wanted.changed)]
            return with_last_list(recipe.cache, key, [], link)
        except UnbuildableError as error:
            obstacle = error.obstacles.get(test) or min(error.obstacles.values(), key=str)
            return Linked([], {}, {test: obstacle.summary})

    def _options(self, sources: Sources, ops: Collection[str]) -> OptionsFor:
        plain = self.recipe.options(self.architecture, sources)
        wanted = dict.fromkeys(ops, BY_NAME)
        usual = self.recipe.kernel_options(self.architecture, plain, wanted, False)

        @functools.cache
        def options(source: str) -> Options:
            if source.startswith(TESTING) or source in _RUNNER:
                return _FOR_TESTING
            text, found = sources.text(source), (usual if is_for_us(source) else plain)(source)
            if MUTABLE_SCHEMA in text:  # The precompiled one has the same include guard.
                found = replace(found, header=None)
            return _for_a_test(found, text) if is_test_file(source) else found

        return options

    def _linker(
        self, searched: Definitions, options: OptionsFor, probes: Mapping[str, Probes]
    ) -> Linker:
        recipe, architecture = self.recipe, self.architecture
        flags = [*recipe.kernel_link_flags(architecture), *recipe.link_flags(architecture)]
        flags += recipe.tree.libraries.link_flags  # TFLite's tests use parts of TSL.
        store = ObjectStore(recipe.cache, architecture, searched.sources, probes)
        return Linker(store, options, flags, searched)


def list_for(helper: str) -> str:
    return f"with-{Path(helper).stem}"


def _for_a_test(usual: Options, text: str) -> Options:
    prelude = "#define main UnusedMain\n" if _MAIN.search(text) else ""
    if _STATUS_MACRO.search(text) and "status_matcher.h" not in text:
        prelude += '#include "status_macros.h"\n'
    if (header := usual.header) is not None:
        flags = [f'-DXARCH_USUAL="../{header.source.removeprefix(WORKER)}"']
        flags += [f'-DXARCH_HELPER="{_LITE_HELPER}"'] if _LITE_HELPER in text else []
        header = Header(_PRECOMPILED, (*header.flags, *flags))
    return replace(usual, header=header, prelude=prelude)
