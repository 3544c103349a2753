"""The files that tests are built from: the subject's, GoogleTest's, helpers and generated code."""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from harness.cpp.definitions import Definitions
from harness.cpp.libraries import FOR_TESTS
from harness.cpp.recipe import Recipe
from harness.cpp.sources import GENERATED, Sources, is_for_us
from harness.cpp.upstream.generated import is_generated, with_missing_headers

TESTING = f"{FOR_TESTS}/"
GOOGLETEST = (f"{TESTING}googletest/googletest/", f"{TESTING}googletest/googlemock/")
_INCLUDES = (*GOOGLETEST, *(f"{at}include/" for at in (*GOOGLETEST, f"{TESTING}benchmark/")))
_INCLUDE = re.compile(r'^ *# *include "(\S+)"', re.MULTILINE)
# Each holds the text of most of the tree.
_SEARCHES_KEPT = 2


class SourcesForTests:
    """It serves many tests, since reading the tree takes longer than compiling one."""

    def __init__(self, recipe: Recipe, overlay: Path | None) -> None:
        self._recipe, self._overlay = recipe, overlay
        self._includes_of = functools.cache(self._read_includes)
        self._with = functools.lru_cache(_SEARCHES_KEPT)(self._with_generated)

    def serving(self, files: Collection[str]) -> Definitions:
        """With whatever Bazel would generate for these files, and for their helpers."""
        headers, _ = self.included(files)
        helpers = (f"{name.removesuffix('.h')}.cc" for name in headers if not is_for_us(name))
        _, missing = self.included([*headers, *helpers])
        return self._with(frozenset(filter(is_generated, missing)))

    def included(self, files: Collection[str]) -> tuple[set[str], set[str]]:
        """These with all of the tree's that they include, and the includes that it lacks."""
        found, missing, pending = {*files}, set(), [*files]
        while pending:
            for spelling, name in self._includes_of(pending.pop()):
                if name is None:
                    missing.add(spelling)
                elif name not in found and name.startswith(("tensorflow/", "third_party/")):
                    found.add(name)
                    pending.append(name)
        return found, missing

    @functools.cached_property
    def _plain(self) -> Sources:
        folder = self._recipe.cache.get(self._recipe.tree.libraries.step) / FOR_TESTS
        return self._recipe.sources(self._overlay).adding(TESTING, [folder], _INCLUDES)

    def _read_includes(self, name: str) -> list[tuple[str, str | None]]:
        return [(s, self._plain.included_by(s)) for s in _INCLUDE.findall(self._plain.text(name))]

    def _with_generated(self, missing: frozenset[str]) -> Definitions:
        recipe = self._recipe
        sources = with_missing_headers(recipe.cache, recipe.tree.libraries, self._plain, missing)
        sources.compilable = [name for name in sources.names if _may_serve_a_test(sources, name)]
        return Definitions(sources)


def _may_serve_a_test(sources: Sources, name: str) -> bool:
    """As `is_for_us`, but with the helpers of tests. Of two variants, the one without hardware."""
    if not name.endswith((".c", ".cc")) or name.endswith("_test.cc"):
        return False
    if name.startswith(GOOGLETEST):  # Two files include all of it.
        return False
    has_variant = not name.startswith(GENERATED) and sources.path(f"{name[:-3]}_disabled.cc")
    return is_for_us(re.sub("test|mock|benchmark", "x", name)) and not has_variant
