"""Builds a tree's own protoc, and has it write the code for the tree's .proto files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.file_lists import groups_among, listed
from harness.cpp.flags import library_options
from harness.cpp.libraries import FOLDER, Libraries
from harness.cpp.linking import Linker
from harness.cpp.objects import ObjectStore
from harness.cpp.sources import (
    GENERATED,
    LIBRARIES,
    TREE,
    TREE_INCLUDES,
    Sources,
    is_for_us,
    worker_files,
)
from harness.cpp.trees import Tree
from harness.debian.toolchain import TOOLS, sysroot
from harness.host import in_parallel, run
from harness.values.architectures import AMD64

LINKED = "linked.txt"
_MAIN = "worker/protoc/main.cc"
_IMPORT = re.compile(r'^import (?:public |weak |option )?"(.+?)"', re.MULTILINE)
_WELL_KNOWN = "google/protobuf/"
# The parts of TensorFlow whose protos can be needed. Others are written if these import them.
_WANTED = re.compile(
    r"tensorflow/(cc|core)/(?!.*(distributed_runtime|tfrt|data/service|profiler))"
    r"|(tensorflow/compiler/)?xla/(service/|tsl/|stream_executor/)?[^/]+$|(xla/|tensorflow/)?tsl/"
    r"|google/protobuf/(any|api|duration|empty|field_mask|source_context|struct|timestamp|type"
    r"|wrappers)\.proto"
)


def library_sources(cache: Cache, libraries: Libraries) -> Sources:
    places = {LIBRARIES: [cache.get(libraries.step) / FOLDER]}
    return Sources(places, [f"{LIBRARIES}{folder}/" for folder in libraries.includes])


def tree_sources(cache: Cache, tree: Tree, *overlays: Path | None) -> Sources:
    """The files in `overlays` hide the tree's own."""
    folders = [*filter(None, overlays), tree.root(cache)]
    return library_sources(cache, tree.libraries).adding(TREE, folders, TREE_INCLUDES)


def with_generated_code(cache: Cache, tree: Tree, sources: Sources) -> Sources:
    spellings = (sources.included_as(name) for name in sources.names if name.endswith(".proto"))
    wanted = (each for each in spellings if _WANTED.match(each) and is_for_us(each))
    folder = cache.get(generated_code(sources, tree.libraries, wanted))
    return sources.adding(GENERATED, [folder], [GENERATED])


def protoc(libraries: Libraries) -> BuildStep:
    """Generated code compiles only against the protobuf that generated it."""

    def build(cache: Cache, folder: Path) -> None:
        sources = library_sources(cache, libraries)
        linker = Linker(ObjectStore(cache, AMD64, sources), library_options, ["-static"])
        groups = groups_among(likely, sources, library_options)
        linked = linker.link([_MAIN], folder / "protoc", likely, groups)
        (folder / LINKED).write_text("\n".join(linked))

    likely, needs = listed("protoc"), [libraries.step, TOOLS, sysroot(AMD64)]
    inputs = [*needs, worker_files("protoc/*"), likely]
    return BuildStep("protoc", inputs, build, "protoc", 40, needs)


def generated_code(sources: Sources, libraries: Libraries, spellings: Iterable[str]) -> BuildStep:
    """For these protos and all that they import, unless the sources have it."""
    protos = _with_imports(sources, spellings)
    tool = protoc(libraries) if libraries.has_protobuf else TOOLS

    def build(cache: Cache, folder: Path) -> None:
        includes = [folder for folder in sources.include_folders if folder.is_dir()]
        if libraries.has_protobuf:
            program = cache.get(tool) / "protoc"
        else:
            program = cache.get(tool) / "run/protoc"
            includes.append(cache.get(sysroot(AMD64)) / "usr/include")
        command = [str(program), *(f"-I{each}" for each in includes), f"--cpp_out={folder}"]
        # Protobuf comes with the code for the few that protoc itself is made of.
        wanted = [p for p in protos if not sources.included_by(p.replace(".proto", ".pb.h"))]
        count = min(len(os.sched_getaffinity(0)), len(wanted))

        def generate(start: int) -> None:
            run([*command, *wanted[start::count]], cwd=folder, doing="generate proto code")

        in_parallel(generate, range(count))

    digests = {spelling: sources.digest(name) for spelling, name in protos.items()}
    return BuildStep("cc-protos", [tool, digests], build, needs=[tool])


def _with_imports(sources: Sources, spellings: Iterable[str]) -> dict[str, str]:
    """The protos to generate, by how they are imported. One whose import is absent is left out."""

    def closure(spelling: str, found: dict[str, str]) -> bool:
        if spelling in found:
            return True
        if (name := sources.included_by(spelling)) is None:
            return spelling.startswith(_WELL_KNOWN)
        found[spelling] = name
        return all(closure(other, found) for other in _IMPORT.findall(sources.text(name)))

    protos: dict[str, str] = {}
    for spelling in spellings:
        found = dict(protos)
        if closure(spelling, found):
            protos = found
    return dict(sorted(protos.items()))
