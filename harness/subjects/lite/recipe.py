"""The `lite` worker: TFLite's interpreter, its own resolver, and the kernels that a run needs."""

import functools
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.flags import CPP, library_options, no_exceptions
from harness.cpp.libraries import FOR_DELEGATE
from harness.cpp.objects import Header, Options
from harness.cpp.protos import tree_sources
from harness.cpp.recipe import OptionsFor, Recipe
from harness.cpp.sources import LIBRARIES, WORKER, Sources, worker_files
from harness.errors import SetupError
from harness.protocol.messages import XNNPACK
from harness.protocol.programs import Ops
from harness.subjects.lite import xnnpack
from harness.values.architectures import Architecture

# Fused multiply-adds, which s390x has and plain amd64 lacks, would move quantized results by one.
_FLAGS = (
    *(*CPP, "-O0", "-ffp-contract=off"),
    *("-DTFLITE_WITHOUT_XNNPACK", "-DFLATBUFFERS_LOCALE_INDEPENDENT=0"),
)
BUILD_FACTS = {"flags": " ".join(_FLAGS)}
_HEADER = "worker/lite/precompiled.h"
_RESOLVER = "tensorflow/lite/core/kernels/register.cc"
# In 2.14 it has two arrays of flags in a form that only GCC takes. Later trees use vectors.
_LOADER = "tensorflow/lite/core/model_builder.cc"
_GCC_ARRAY = re.compile(r"\bbool (\w+)\[(.+\(\))\] = \{\};")
_KERNELS = "tensorflow/lite/kernels/"
# Where users' models spend their time under the emulator.
_BUSY_KERNELS = re.compile(
    rf"{_KERNELS}(conv|cpu_backend_gemm_eigen|depthwise_conv|fully_connected)\.cc"
)
_ADDED = re.compile(
    r'Add(?:Builtin\(\s*BuiltinOperator_(\w+)|Custom\(\s*"(\S+)"),[\s\w:]*?Register_(\w+)'
)
_DEFINED = re.compile(r"^TfLiteRegistration\* Register_(\w+)\(\) \{", re.MULTILINE)
_RUNS_KERNELS = re.compile(r"BuiltinOpResolver|SingleOpModel|Register_[A-Z]")
_IN_BUILTIN = re.compile(r"^namespace [\w:]*builtin", re.MULTILINE)
_TAKEN_BY_XNNPACK = [XNNPACK, "ADD", "CONV_2D", "FULLY_CONNECTED"]
# They are asked for as ops are, and likewise may turn out not to compile.
OPTIONAL_LOADERS = {Path(name).stem: name for name in worker_files("lite/optional/*.cc")}


def is_lites(path: str) -> bool:
    return path.startswith(("tensorflow/lite/", "tensorflow/compiler/mlir/lite/"))


class Interpreter(Recipe):
    name = "lite"
    title = "TFLite's interpreter"
    seconds = 20
    seconds_for_an_op = 0.35

    def sources(self, overlay: Path | None = None) -> Sources:
        sources = tree_sources(self.cache, self.tree, overlay)
        if not _GCC_ARRAY.search(sources.text(_LOADER)):
            folder = self.cache.get(self.tree.libraries.step) / FOR_DELEGATE
            return sources.adding(xnnpack.PREFIX, [folder], [])
        text = _GCC_ARRAY.sub(
            r"std::vector<bool> \1(\2);", Path(str(sources.path(_LOADER))).read_text()
        )

        def write(_: Cache, folder: Path) -> None:
            (folder / _LOADER).parent.mkdir(parents=True)
            (folder / _LOADER).write_text(text)

        respelt = self.cache.get(BuildStep("lite-respelt", text, write))
        return tree_sources(self.cache, self.tree, respelt, overlay)

    def roots(self, sources: Sources) -> list[str]:
        if not _ADDED.search(sources.text(_RESOLVER)):
            raise SetupError(f"{_RESOLVER} of this tree adds no kernel to a resolver")
        return [*worker_files("serving/*.cc"), *worker_files("lite/*.cc"), _RESOLVER]

    def options(self, architecture: Architecture, sources: Sources) -> OptionsFor:
        kernels = " ".join(
            f"XARCH_KERNEL({'builtin' if builtin else 'custom'}, {function})"
            for builtin, _, function in dict.fromkeys(_ADDED.findall(sources.text(_RESOLVER)))
        )
        header = Header(_HEADER, (*_FLAGS, *no_exceptions(architecture)))
        preludes = {
            "worker/lite/interpreter.cc": f'#define XARCH_VERSION "{self.tree.version}"',
            "worker/lite/left_out.cc": f"#define XARCH_KERNELS {kernels}",
        }

        def options(source: str) -> Options:
            if source.startswith(LIBRARIES) and "/ruy/" not in source:
                return library_options(source, architecture)
            if xnnpack.is_part(source):
                libraries = self.tree.libraries
                return xnnpack.options(source, Options(_FLAGS), self.cache, libraries, sources)
            # Not a file below the kernels' folder, one of which has a header's include guard, nor
            # one that gives Eigen another name before including it.
            is_below = source.startswith(_KERNELS) and f"{Path(source).parent}/" != _KERNELS
            is_apart = is_below or "eigen_support.h" in sources.text(source)
            on_header = (is_lites(source) or source.startswith("worker/lite/")) and not is_apart
            flags = _FLAGS if source.startswith(WORKER) else header.flags
            return Options(flags, header if on_header else None, preludes.get(source, ""))

        return options

    def kernel_options(
        self, architecture: Architecture, usual: OptionsFor, ops: Ops, is_optimised: bool
    ) -> OptionsFor:
        def options(source: str) -> Options:
            found = usual(source)
            if is_optimised and _BUSY_KERNELS.fullmatch(source):
                return replace(found, flags=tuple(f.replace("-O0", "-O1") for f in found.flags))
            return found

        return options

    def link_flags(self, architecture: Architecture) -> list[str]:
        return ["-l:libfarmhash.a", "-ljsoncpp"]

    def ops(self) -> Collection[str]:
        return self._files

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        return super().ops_lacking([op for op in ops if not self.files_for(op, ())])

    def ops_in(self, path: str) -> list[str]:
        return _TAKEN_BY_XNNPACK if xnnpack.is_part(path) else super().ops_in(path)

    def files_for(self, op: str, dtypes: Collection[str]) -> set[str]:
        if op == XNNPACK:
            return self._xnnpack_files
        return {files[op] for files in (self._files, OPTIONAL_LOADERS) if op in files}

    def ops_for_a_test(self, code: str) -> Collection[str]:
        """All or none: it may take any from the resolver, and all are quick to compile."""
        return self.ops() if _RUNS_KERNELS.search(code) else ()

    @functools.cached_property
    def _xnnpack_files(self) -> set[str]:
        return xnnpack.files(self.sources())

    @functools.cached_property
    def _files(self) -> dict[str, str]:
        sources = self.stock_sources
        files = (name for name in sources.compilable if name.startswith(_KERNELS))
        # A few custom kernels have the names of built-in ones.
        homes = {
            (bool(_IN_BUILTIN.search(sources.text(name))), each): name
            for name in files
            for each in _DEFINED.findall(sources.text(name))
        }
        added = _ADDED.findall(sources.text(_RESOLVER))
        found = {op or custom: homes.get((bool(op), each)) for op, custom, each in added}
        return {op: file for op, file in found.items() if file}
