"""A `cc` worker for one model: the stock objects, and the kernels that the model's ops need."""

import functools
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.environments import cc
from harness.environments.cache import BuildStep, Cache
from harness.environments.cpp.flags import WITHOUT_GATHER_AND_SCATTER, RuntimeOptions
from harness.environments.cpp.linking import UnbuildableError
from harness.environments.cpp.objects import ObjectStore, Options
from harness.environments.cpp.protos import tree_sources, with_generated_code
from harness.environments.cpp.registrations import Registrations
from harness.environments.cpp.sources import worker_files
from harness.environments.cpp.trees import Tree
from harness.environments.programs import Program
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

Ops = Mapping[str, Collection[str]]
"""Each op, with the dtypes that its nodes name."""
_UNBUILT = "unbuilt.json"
_OWN_SOURCE = "worker/models/staged.cc"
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


@dataclass(frozen=True)
class ModelWorker:
    program: Program
    unbuilt: dict[str, str]
    """The ops that it cannot run, each with the reason."""


@functools.cache
def _registrations(cache: Cache, tree: Tree) -> Registrations:
    return Registrations(tree_sources(cache, tree))


def ops_too_new(cache: Cache, tree: Tree, ops: Collection[str]) -> dict[str, str]:
    """Each op that the tree does not define, with that as its reason."""
    undefined = (op for op in ops if not _registrations(cache, tree).defining(op))
    return dict.fromkeys(undefined, f"TensorFlow {tree} does not have it")


def model_worker(cache: Cache, tree: Tree, architecture: Architecture, ops: Ops) -> ModelWorker:
    def build(cache: Cache, folder: Path) -> None:
        unbuilt = _link(cache, tree, architecture, ops, folder / "worker")
        (folder / _UNBUILT).write_text(json.dumps(unbuilt))

    stock = cc.stock_worker(tree, architecture)
    wanted = {op: sorted(dtypes) for op, dtypes in ops.items()}
    inputs = [stock, worker_files("models/*"), Path(__file__).read_bytes(), wanted]
    takes = "up to a minute for each kernel that no earlier model needed" if ops else "seconds"
    step = BuildStep(f"cc-{architecture.name}-model", inputs, build, takes)
    cache.get(stock)
    unbuilt = json.loads((cache.get(step) / _UNBUILT).read_text())
    return ModelWorker(cc.program_of(cache, architecture, step), unbuilt)


def _link(
    cache: Cache, tree: Tree, architecture: Architecture, ops: Ops, output: Path
) -> dict[str, str]:
    """Links all that can be linked, and gives the reason for each op that is left."""
    stock = cc.Contents.of(cache.get(cc.stock_worker(tree, architecture)))
    unbuilt = ops_too_new(cache, tree, ops)
    registrations = _registrations(cache, tree)
    needs = {op: _files_for(registrations, op, ops[op]) for op in ops if op not in unbuilt}
    as_in_stock = set(stock.linked)
    if any(re.search("Gather|Scatter", op) for op in needs):
        as_in_stock -= {name for name in as_in_stock if name.endswith(WITHOUT_GATHER_AND_SCATTER)}
    usual, left_out = (
        RuntimeOptions(tree.version, architecture),
        set(_OPTIONAL_DTYPES).difference(*ops.values()),
    )

    def options(source: str) -> Options:
        if source in as_in_stock or not source.startswith("tensorflow/core/kernels/"):
            return usual(source)
        return usual.after(_prelude(source, sorted(left_out)))

    sources = with_generated_code(cache, tree, tree_sources(cache, tree))
    linker = cc.linker(tree, ObjectStore(cache, architecture, sources), options)
    essential = {*stock.roots, _OWN_SOURCE}
    while True:
        try:
            linker.link(essential.union(*needs.values()), output, stock.linked)
            return unbuilt
        except UnbuildableError as error:
            if not essential.isdisjoint(error.obstacles):
                raise
            for op, files in list(needs.items()):
                if culprit := min(files & error.obstacles.keys(), default=None):
                    obstacle = error.obstacles[culprit]
                    unbuilt[op] = f"{Path(obstacle.source).name} {obstacle.summary}"
                    del needs[op]


def _files_for(registrations: Registrations, op: str, dtypes: Collection[str]) -> set[str]:
    files = {registrations.defining(op) or ""}
    for name in registrations.implementing(op):
        only_for = _FILES_BY_DTYPE.get(Path(name).stem.rpartition("_")[2])
        if only_for is None or any(dtype.startswith(only_for) for dtype in dtypes):
            files.add(name)
    if _LOWERED.fullmatch(op):
        files.update(registrations.implementing(_LOWERED_TO))
    return files


def _prelude(source: str, left_out: list[str]) -> str:
    # TensorFlow's own builds for phones leave dtypes out by emptying these macros.
    lines = ['#include "tensorflow/core/framework/register_types.h"']
    for macro in (f"TF_CALL_{_OPTIONAL_DTYPES[name]}" for name in left_out):
        lines += [f"#undef {macro}", f"#define {macro}(m)"]
    if Path(source).name.startswith("cwise_op_"):
        mask = sum(1 << BY_NAME[name].enum for name in left_out)
        lines += [f"#define XARCH_DTYPES ~{mask}ULL", worker_files("models/*")[_CWISE].decode()]
    return "\n".join([*lines, ""])
