"""The `cc` worker: TensorFlow's C++ runtime, and the kernels that a model or a sweep needs."""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from harness.cache.store import BuildStep
from harness.cpp import decoders
from harness.cpp.contents import Contents
from harness.cpp.file_lists import is_xlas
from harness.cpp.flags import VARIABLE_KERNELS, VARIABLE_OPS_LEFT_OUT, RuntimeOptions
from harness.cpp.objects import Options
from harness.cpp.protos import protoc, tree_sources, with_generated_code
from harness.cpp.recipe import OptionsFor, Recipe
from harness.cpp.sources import Sources
from harness.protocol.programs import Ops
from harness.subjects.cc import rare_kernels
from harness.subjects.cc.dtypes import OPTIONAL_DTYPES, KernelDtypes, is_by_dtype
from harness.subjects.cc.registrations import Registrations
from harness.subjects.cc.roots import worker_roots
from harness.values.architectures import Architecture

_LINK_FLAGS = """
    -Wl,--wrap=_ZN3tsl4port6MallocEm,--wrap=_ZN3tsl4port4FreeEPv
    -l:libfarmhash.a -l:libhighwayhash.a -l:libdouble-conversion.a -ljsoncpp
""".split()
_KERNEL_CODE = re.compile(r"tensorflow/core/(kernels|summary|lib/(gif|jpeg|jxl|png|webp))/")
# Some ops have a file for each dtype, such as conv_ops_half.cc.
_FILES_BY_DTYPE = {"half": "float16", "double": "float64"} | {
    name: name for name in ("bfloat16", "complex", "complex64", "complex128", "int32")
}
# The runtime rewrites functional control flow into these.
_LOWERED = re.compile(r"(Stateless)?(If|While|Case)")
_LOWERED_TO = "Switch"
_FOR_SCENARIOS = re.compile(r"worker/(compressed|proto_files|records|slices|snapshots|xla)\.cc")


class Runtime(Recipe):
    name = "cc"
    title = "TensorFlow's runtime"
    seconds = 330
    seconds_for_an_op = 2.3

    def sources(self, overlay: Path | None = None) -> Sources:
        sources = tree_sources(self.cache, self.tree, overlay)
        return with_generated_code(self.cache, self.tree, sources)

    def tools(self, architecture: Architecture) -> list[BuildStep]:
        own_protoc = [protoc(self.tree.libraries)] if self.tree.libraries.has_protobuf else []
        return [*own_protoc, decoders.libraries(architecture), rare_kernels.sqlite(architecture)]

    def roots(self, sources: Sources) -> list[str]:
        return worker_roots(sources)

    def options(self, architecture: Architecture, sources: Sources) -> OptionsFor:
        return RuntimeOptions(self.tree.version, architecture)

    def link_flags(self, architecture: Architecture) -> list[str]:
        return [*_LINK_FLAGS, *self.tree.libraries.link_flags, "-l:libz.a"]

    def ops(self) -> Collection[str]:
        return self.registrations.definitions

    def files_for(self, op: str, dtypes: Collection[str]) -> set[str]:
        named = self.registrations.definitions.get(op), rare_kernels.ALSO_REGISTERED.get(op)
        files = {file for file in named if file and self.stock_sources.path(file)}
        for name in self.registrations.implementing(op):
            only_for = _only_dtype_of(name)
            if only_for is None or any(dtype.startswith(only_for) for dtype in dtypes):
                files.add(name)
        if _LOWERED.fullmatch(op):
            files.update(self.registrations.implementing(_LOWERED_TO))
        return files

    def ops_for_a_test(self, code: str) -> Collection[str]:
        return {word for word in re.findall(r'"(\w+)"', code) if word in self.ops()}

    def definitions_for(self, source: str) -> set[str]:
        named = self.ops_for_a_test(self.stock_sources.text(source))
        return {self.registrations.definitions[op] for op in named}

    def costly_dtypes(self, op: str) -> Collection[str]:
        """Those for which its kernel is compiled only when they are asked for."""
        files = self.registrations.implementing(op)
        if not any(is_by_dtype(self.stock_sources, file) for file in files):
            return ()
        return {*OPTIONAL_DTYPES, *filter(None, map(_only_dtype_of, files))}

    def kernel_options(
        self, architecture: Architecture, usual: OptionsFor, ops: Ops, is_optimised: bool
    ) -> OptionsFor:
        as_in_stock = set(Contents.of(self.cache.get(self.stock(architecture))).linked)
        if any(op.startswith(VARIABLE_OPS_LEFT_OUT) for op in ops):
            as_in_stock.discard(VARIABLE_KERNELS)
        needs = [(self.files_for(op, wanted) - as_in_stock, wanted) for op, wanted in ops.items()]
        dtypes = KernelDtypes(self.stock_sources, needs)
        runtime = RuntimeOptions(self.tree.version, architecture)
        includes = decoders.include_flags(self.cache, architecture)

        @functools.cache
        def options(source: str) -> Options:
            if source in as_in_stock or not _KERNEL_CODE.match(source):
                found = usual(source)
            else:
                found = runtime.for_kernels(source, dtypes.prelude(source), includes, is_optimised)
            return rare_kernels.options_for(source, found, self.cache, architecture)

        return options

    def kernel_link_flags(self, architecture: Architecture) -> list[str]:
        usual = decoders.link_flags(self.cache, architecture)
        return [*usual, *rare_kernels.link_flags(self.cache, architecture)]

    @functools.cached_property
    def registrations(self) -> Registrations:
        return Registrations(self.stock_sources)


class RuntimeForModels(Runtime):
    """Without XLA, and without our code for the scenarios alone."""

    title = "the part of TensorFlow's runtime that models need"
    seconds = 240

    def roots(self, sources: Sources) -> list[str]:
        every = super().roots(sources)
        return [name for name in every if not (is_xlas(name) or _FOR_SCENARIOS.fullmatch(name))]

    def listed(self, program: str) -> list[str]:
        """The kernels of `quick` are no guide to a model's."""
        usual = super().listed(program) if program == self.name else []
        return [name for name in usual if not is_xlas(name)]


def _only_dtype_of(file: str) -> str | None:
    return _FILES_BY_DTYPE.get(Path(file).stem.rpartition("_")[2])
