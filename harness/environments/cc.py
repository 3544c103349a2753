"""The `cc` worker: TensorFlow's C++ runtime, and the kernels that a model or a sweep needs."""

import functools
import re
from collections.abc import Collection
from pathlib import Path

from harness.environments.cpp import decoders
from harness.environments.cpp.flags import WITHOUT_GATHER_AND_SCATTER, RuntimeOptions
from harness.environments.cpp.objects import Options
from harness.environments.cpp.protos import tree_sources, with_generated_code
from harness.environments.cpp.registrations import Registrations
from harness.environments.cpp.roots import worker_roots
from harness.environments.cpp.sources import Sources, worker_files
from harness.environments.cpp_workers import Contents, OptionsFor, Recipe
from harness.environments.programs import Ops
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

_LINK_FLAGS = """
    -Wl,--wrap=_ZN3tsl4port6MallocEm,--wrap=_ZN3tsl4port4FreeEPv
    -l:libfarmhash.a -l:libhighwayhash.a -l:libdouble-conversion.a -l:libsnappy.a -ljsoncpp
""".split()
_KERNEL_CODE = re.compile(r"tensorflow/core/(kernels|lib/(gif|jpeg|jxl|png|webp))/")
_CWISE = "worker/models/cwise_dtypes.h"
# A kernel is compiled once for each dtype, so these are left out until a model has them.
_OPTIONAL_DTYPES = {"float16": "half", "float64": "double"} | {
    name: name
    for name in """bfloat16 complex64 complex128 int8 int16 uint8 uint16 uint32 uint64 qint8 qint16
    qint32 quint8 quint16 float8_e5m2 float8_e4m3fn""".split()
}
# Some ops have a file for each dtype, such as conv_ops_half.cc.
_FILES_BY_DTYPE = {"half": "float16", "double": "float64"} | {
    name: name for name in ("bfloat16", "complex", "complex64", "complex128", "int32")
}
# The runtime rewrites functional control flow into these.
_LOWERED = re.compile(r"(Stateless)?(If|While|Case)")
_LOWERED_TO = "Switch"


class Runtime(Recipe):
    name = "cc"
    takes = "about 20 minutes of CPU time at first, and then only what has changed"
    roots_with_kernels = ("worker/models/staged.cc",)

    def sources(self, overlay: Path | None = None) -> Sources:
        sources = tree_sources(self.cache, self.tree, overlay)
        return with_generated_code(self.cache, self.tree, sources)

    def roots(self, sources: Sources) -> list[str]:
        return worker_roots(sources)

    def options(self, architecture: Architecture, sources: Sources) -> OptionsFor:
        return RuntimeOptions(self.tree.version, architecture)

    def link_flags(self, architecture: Architecture) -> list[str]:
        return [*_LINK_FLAGS, *self.tree.libraries.link_flags, "-l:libz.a"]

    def ops(self) -> Collection[str]:
        return self.registrations.definitions

    def files_for(self, op: str, dtypes: Collection[str]) -> set[str]:
        files = {file for file in [self.registrations.definitions.get(op)] if file}
        for name in self.registrations.implementing(op):
            only_for = _FILES_BY_DTYPE.get(Path(name).stem.rpartition("_")[2])
            if only_for is None or any(dtype.startswith(only_for) for dtype in dtypes):
                files.add(name)
        if _LOWERED.fullmatch(op):
            files.update(self.registrations.implementing(_LOWERED_TO))
        return files

    def costly_dtypes(self, op: str) -> Collection[str]:
        """Those for which its kernel is compiled only when they are asked for."""
        texts = map(self.registrations.text, self.registrations.implementing(op))
        is_by_dtype = any(re.search(r"TF_CALL_|cwise_ops_common\.h", text) for text in texts)
        return _OPTIONAL_DTYPES if is_by_dtype else ()

    def kernel_options(self, architecture: Architecture, usual: OptionsFor, ops: Ops) -> OptionsFor:
        as_in_stock = set(Contents.of(self.cache.get(self.stock(architecture))).linked)
        if any(re.match("Resource.*(Gather|Scatter)", op) for op in ops):
            as_in_stock = {n for n in as_in_stock if not n.endswith(WITHOUT_GATHER_AND_SCATTER)}
        left_out = sorted(set(_OPTIONAL_DTYPES).difference(*ops.values()))
        runtime = RuntimeOptions(self.tree.version, architecture)
        includes = decoders.include_flags(self.cache, architecture)

        def options(source: str) -> Options:
            if source in as_in_stock or not _KERNEL_CODE.match(source):
                return usual(source)
            return runtime.after(_prelude(source, left_out), includes)

        return options

    def kernel_link_flags(self, architecture: Architecture) -> list[str]:
        return decoders.link_flags(self.cache, architecture)

    @functools.cached_property
    def registrations(self) -> Registrations:
        return Registrations(self.stock_sources)


def _prelude(source: str, left_out: list[str]) -> str:
    # TensorFlow's own builds for phones leave dtypes out by emptying these macros.
    lines = ['#include "tensorflow/core/framework/register_types.h"']
    for macro in (f"TF_CALL_{_OPTIONAL_DTYPES[name]}" for name in left_out):
        lines += [f"#undef {macro}", f"#define {macro}(m)"]
    if Path(source).name.startswith("cwise_op_"):
        mask = sum(1 << BY_NAME[name].enum for name in left_out)
        lines += [f"#define XARCH_DTYPES ~{mask}ULL", worker_files("models/*")[_CWISE].decode()]
    return "\n".join([*lines, ""])
