"""A `cc` worker for one model: the stock objects, and the kernels that the model's ops need."""

import functools
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.environments import cc
from harness.environments.cache import BuildStep, Cache, digest_of
from harness.environments.cc_compiler import (
    WITHOUT_GATHER_AND_SCATTER,
    Compiled,
    ObjectStore,
    worker_files,
)
from harness.environments.cc_source import VERSION, tensorflow_source, third_party
from harness.environments.commands import CommandError
from harness.environments.kernel_sources import KernelSources
from harness.environments.programs import Program
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

Ops = Mapping[str, Collection[str]]
"""Each op, with the dtypes that its nodes name."""
_UNBUILT = "unbuilt.json"
_OWN_SOURCE = "worker/models/staged.cc"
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
_LOWERED_TO = "tensorflow/core/kernels/control_flow_ops.cc"
_UNDEFINED = re.compile(r"^(.+?\.o)[:(].*undefined reference to '(.+)'$", re.MULTILINE)


@dataclass(frozen=True)
class ModelWorker:
    program: Program
    unbuilt: dict[str, str]
    """The ops that it cannot run, each with the reason."""


@functools.cache
def _sources(cache: Cache) -> KernelSources:
    trees = cache.get(tensorflow_source()), cache.get(third_party())
    return KernelSources(*trees, cc.listed("spare"))


def ops_too_new(cache: Cache, ops: Collection[str]) -> dict[str, str]:
    """Each op that our source does not define, with that as its reason."""
    undefined = (op for op in ops if not _sources(cache).defining(op))
    return dict.fromkeys(undefined, f"TensorFlow {VERSION} does not have it")


def model_worker(cache: Cache, architecture: Architecture, ops: Ops) -> ModelWorker:
    left_out = sorted(set(_OPTIONAL_DTYPES).difference(*ops.values()))

    def build(cache: Cache, folder: Path) -> None:
        unbuilt = _Build(cache, architecture, left_out).link(ops, folder)
        (folder / _UNBUILT).write_text(json.dumps(unbuilt))

    wanted = {op: sorted(dtypes) for op, dtypes in ops.items()}
    rules = [Path(__file__).with_name(n).read_bytes() for n in ("kernels.py", "kernel_sources.py")]
    inputs = [cc.stock_worker(architecture), worker_files("models/*"), rules, wanted]
    takes = "up to a minute for each kernel that no earlier model needed" if ops else "seconds"
    step = BuildStep(f"cc-{architecture.name}-model", inputs, build, takes)
    cache.get(cc.stock_worker(architecture))
    unbuilt = json.loads((cache.get(step) / _UNBUILT).read_text())
    return ModelWorker(cc.program_of(cache, architecture, step), unbuilt)


class _Build:
    def __init__(self, cache: Cache, architecture: Architecture, left_out: list[str]) -> None:
        self._cache = cache
        self._architecture = architecture
        self._left_out = left_out
        self._store = ObjectStore(cache, architecture)
        self._stock = self._store.compile(cc.linked_sources())
        self._sources = _sources(cache)
        self._compiled: dict[str, Compiled] = {}

    def link(self, ops: Ops, folder: Path) -> dict[str, str]:
        """Links all that can be linked, and gives the reason for each op that is left."""
        unbuilt = ops_too_new(self._cache, ops)
        needs = {op: self._files_for(op, ops[op]) for op in ops if op not in unbuilt}
        self._compile({_OWN_SOURCE}.union(*needs.values()))
        broken = {
            name: f"does not compile: {c.error}" for name, c in self._compiled.items() if c.error
        }
        suppliers: set[str] = set()
        while True:
            for op, files in list(needs.items()):
                if culprit := min(files & broken.keys(), default=None):
                    unbuilt[op] = f"{Path(culprit).name} {broken[culprit]}"
                    del needs[op]
            whole = {_OWN_SOURCE}.union(*needs.values())
            try:
                self._link(whole, suppliers - whole - broken.keys(), folder)
                return unbuilt
            except CommandError as error:
                missing = self._missing_symbols(error.output)
                if not missing or not self._supply(missing, whole, suppliers, broken):
                    raise

    def _files_for(self, op: str, dtypes: Collection[str]) -> set[str]:
        files = {self._sources.defining(op) or ""}
        for name in self._sources.implementing(op):
            only_for = _FILES_BY_DTYPE.get(Path(name).stem.rpartition("_")[2])
            if only_for is None or any(dtype.startswith(only_for) for dtype in dtypes):
                files.add(name)
        if _LOWERED.fullmatch(op):
            files.add(_LOWERED_TO)
        lacking = {WITHOUT_GATHER_AND_SCATTER} if re.search("Gather|Scatter", op) else set()
        return files - (self._stock.keys() - lacking)

    def _supply(
        self,
        missing: set[tuple[str, str]],
        whole: set[str],
        suppliers: set[str],
        broken: dict[str, str],
    ) -> bool:
        """Fetch files for the missing symbols, or else give up their users. False if stuck."""
        fresh: set[str] = set()
        tried = {*self._stock, *suppliers, *whole}
        for source, symbol in missing:
            read = self._compiled[source].files_read if source in self._compiled else ()
            untried = (files - tried for files in self._sources.likely_to_define(symbol, read))
            fresh |= next(filter(None, untried), set())
        self._compile(fresh)
        suppliers |= fresh
        broken |= {name: "does not compile" for name in fresh if self._compiled[name].error}
        if fresh:
            return True
        hopeless = {
            source: f"needs {symbol[:120]}, which cannot be built here"
            for source, symbol in sorted(missing)
            if source in self._compiled and source not in (*broken, _OWN_SOURCE)
        }
        broken |= hopeless
        return bool(hopeless)

    def _missing_symbols(self, output: str) -> set[tuple[str, str]]:
        paths = self._stock | {name: made.path for name, made in self._compiled.items()}
        sources = {str(path): name for name, path in paths.items()}
        return {(sources[p], symbol) for p, symbol in _UNDEFINED.findall(output) if p in sources}

    def _link(self, whole: set[str], if_needed: set[str], folder: Path) -> None:
        objects = self._stock | {name: self._compiled[name].path for name in sorted(whole)}
        spare = [self._compiled[name].path for name in sorted(if_needed)]
        cc.link(self._cache, self._architecture, objects.values(), spare, folder)

    def _compile(self, sources: set[str]) -> None:
        preludes = {source: self._prelude(source) for source in sorted(sources)}
        self._compiled |= self._store.compile_after(preludes)

    def _prelude(self, source: str) -> str:
        own = worker_files("models/*")
        if source == _OWN_SOURCE:
            return f"// {digest_of(own[source])}\n"
        if not source.startswith("tensorflow/core/kernels/"):
            return ""
        # TensorFlow's own builds for phones leave dtypes out by emptying these macros.
        lines = ['#include "tensorflow/core/framework/register_types.h"']
        for macro in (f"TF_CALL_{_OPTIONAL_DTYPES[name]}" for name in self._left_out):
            lines += [f"#undef {macro}", f"#define {macro}(m)"]
        if Path(source).name.startswith("cwise_op_"):
            mask = sum(1 << BY_NAME[name].enum for name in self._left_out)
            lines += [
                f"#define XARCH_DTYPES ~{mask}ULL",
                own["worker/models/cwise_dtypes.h"].decode(),
            ]
        return "\n".join([*lines, ""])
