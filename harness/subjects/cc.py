"""The `cc` subject: TensorFlow's C++ runtime, built from source."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from harness.environments import cc, kernels
from harness.environments.cache import BuildStep
from harness.environments.cpp.flags import BUILD_FACTS
from harness.environments.cpp.protos import tree_sources
from harness.environments.cpp.roots import has_xla
from harness.environments.cpp.sources import is_tree_source
from harness.environments.cpp.trees import Tree, choose_tree
from harness.environments.programs import Program
from harness.subjects.subject import Subject
from harness.subjects.tree_choice import tree_for_patches
from harness.values.architectures import Architecture
from harness.values.versions import DatedVersion
from harness.workers.python import messages

_XLA_OPERATIONS = (messages.CompileXlaConsts, messages.WriteLiterals, messages.ReadLiterals)


class Cc(Subject):
    name = "cc"
    about = "the C++ runtime, built from source without Grappler or most kernels"
    stands_in_for = "XlaOpKernelContext, LLVM's zip_equal, and the headers that Bazel generates"
    is_slow_to_build = True
    operations = (
        messages.SwappableDtypes,
        messages.KeepFreedMemory,
        messages.LoadSavedModel,
        messages.LoadV2Bundle,
        messages.RunGraph,
        messages.WriteProto,
        messages.ReadProto,
        messages.WriteRecords,
        messages.ReadRecords,
        messages.EncodeSliceKeys,
        messages.DecodeSliceKeys,
        messages.ParseSliceSpecs,
        messages.CopySlices,
        *_XLA_OPERATIONS,
    )

    @functools.cached_property
    def tree(self) -> Tree:
        name = self.settings.cc or tree_for_patches(self.cache, self.settings.patches)
        return choose_tree(self.cache, name)

    def version(self) -> str:
        return DatedVersion(self.tree.version, self.tree.origin().date)

    def build_step(self, architecture: Architecture) -> BuildStep:
        return cc.stock_worker(self.tree, architecture)

    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        worker = self.build_step(architecture)
        if patched:
            worker = cc.patched_worker(self.tree, architecture, patched, self.probes(patched))
        return self._described(cc.program_of(self.cache, architecture, worker))

    def source(self) -> Path:
        return self.tree.root(self.cache)

    def has_source_for(self, path: str) -> bool:
        return is_tree_source(path)

    def takes(self, path: str) -> bool:
        if not super().takes(path):
            return False
        built = cc.Contents.of(self.cache.get(self.build_step(self.architecture)))
        return not (self.source() / path).exists() or built.depends_on(path)

    def why_lacking(self, operation: str) -> str | None:
        is_xlas = any(request.operation == operation for request in _XLA_OPERATIONS)
        if is_xlas and not has_xla(tree_sources(self.cache, self.tree)):
            return f"The source of TensorFlow {self.tree} has no XLA"
        return None

    def model_worker(self, architecture: Architecture, ops: kernels.Ops) -> kernels.ModelWorker:
        worker = kernels.model_worker(self.cache, self.tree, architecture, ops)
        return replace(worker, program=self._described(worker.program))

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        return kernels.ops_too_new(self.cache, self.tree, ops)

    def _described(self, program: Program) -> Program:
        origin = self.tree.origin()
        build = {"tree": f"{self.tree.name}, of {origin.date}", **BUILD_FACTS}
        return replace(program, build=build, revision=origin.revision)


def tree_of(subjects: Iterable[Subject]) -> Tree:
    return next(subject.tree for subject in subjects if isinstance(subject, Cc))
