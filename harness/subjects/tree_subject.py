"""What the subjects that are built from a C++ tree have in common."""

import datetime
import functools
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from harness.cache.store import BuildStep
from harness.cpp.contents import Contents
from harness.cpp.recipe import Recipe
from harness.cpp.upstream import files
from harness.cpp.upstream.programs import Programs
from harness.protocol.programs import ALWAYS_BUILT_DTYPES, KernelWorker, Ops, Program
from harness.subjects.subject import Subject
from harness.values.architectures import Architecture
from harness.values.versions import DatedVersion

R = TypeVar("R", bound=Recipe)


class TreeSubject(Subject, Generic[R]):
    made_from = "C++ trees"
    recipe_kind: type[R]
    build_facts: ClassVar[Mapping[str, str]]

    @functools.cached_property
    def recipe(self) -> R:
        return self.recipe_kind(self.cache, self.tree())

    def version(self) -> str:
        return DatedVersion(self.tree().version, self.tree().origin().date)

    @functools.cached_property
    def why_outdated(self) -> str | None:
        return self.tree().why_outdated(datetime.date.today())

    def build_step(self, architecture: Architecture) -> BuildStep:
        return self.recipe.stock(architecture)

    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        worker = self.build_step(architecture)
        if patched:
            worker = self.recipe.derived(architecture, patched, self.probes(patched))
        return self.program_in(architecture, worker)

    def kernel_work(self, architecture: Architecture, ops: Ops) -> dict[str, float]:
        return dict([self.recipe.kernel_work(architecture, ops)])

    def worker_with(
        self,
        architecture: Architecture,
        ops: Ops,
        patched: Mapping[str, bytes],
        is_optimised: bool = False,
    ) -> KernelWorker:
        probes = self.probes(patched)
        worker = self.recipe.derived(architecture, patched, probes, ops, is_optimised)
        program = self.program_in(architecture, worker)
        return KernelWorker(program, Contents.of(self.cache.get(worker)).unbuilt)

    def test_programs(self, architecture: Architecture) -> Programs:
        return self._programs.setdefault(architecture, Programs(self.recipe, architecture))

    def source(self) -> Path:
        return self.tree().root(self.cache)

    def step_to_ask_about(self, path: str) -> BuildStep | None:
        is_there = self.has_source_for(path) and (self.source() / path).exists()
        return self.build_step(self.architecture) if is_there else None

    def takes(self, path: str) -> bool:
        if not super().takes(path):
            return False
        is_used = not (self.source() / path).exists() or self._stock_contents.depends_on(path)
        return is_used or bool(self.ops_in(path) or self.tests_of(path))

    def check_patched(self, patched: Mapping[str, bytes]) -> None:
        ops = {op: ALWAYS_BUILT_DTYPES for path in patched for op in self.ops_in(path)}
        if ops:
            self.worker_with(self.architecture, ops, patched)
        else:
            super().check_patched(patched)

    def ops(self) -> Collection[str]:
        return self.recipe.ops()

    def ops_in(self, path: str) -> Collection[str]:
        if path not in self._ops_by_path:
            # Any kernel would do for the runtime's own files, and the other cells run those.
            is_old = "/kernels/" not in path and (self.source() / path).exists()
            is_core = is_old and self._stock_contents.depends_on(path)
            self._ops_by_path[path] = (
                [] if is_core or files.is_test_file(path) else self.recipe.ops_in(path)
            )
        return self._ops_by_path[path]

    def tests_of(self, path: str) -> Collection[str]:
        return [path] if files.is_test_file(path) else files.tests_of(self.source(), path)

    def is_built_on_demand(self, path: str) -> bool:
        is_known = files.is_test_file(path) or (self.source() / path).exists()
        return is_known and not self._stock_contents.depends_on(path)

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        return self.recipe.ops_lacking(ops)

    @functools.cached_property
    def _programs(self) -> dict[Architecture, Programs]:
        return {}

    @functools.cached_property
    def _ops_by_path(self) -> dict[str, list[str]]:
        return {}

    @functools.cached_property
    def _stock_contents(self) -> Contents:
        return Contents.of(self.cache.built(self.build_step(self.architecture)))

    def program_in(self, architecture: Architecture, worker: BuildStep) -> Program:
        tree = self.tree()
        build = {"tree": f"{tree.name}, of {tree.origin().date}", **self.build_facts}
        program = self.recipe.program(architecture, worker)
        return replace(program, build=build, revision=tree.origin().revision)
