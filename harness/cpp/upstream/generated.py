"""The code that Bazel would generate for a test: more protos, and TFLite's mutable schema."""

from collections.abc import Collection
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.flags import library_options
from harness.cpp.libraries import Libraries
from harness.cpp.linking import Linker
from harness.cpp.objects import ObjectStore
from harness.cpp.protos import generated_code, library_sources
from harness.cpp.sources import GENERATED, LIBRARIES, Sources, worker_files
from harness.debian.toolchain import TOOLS, sysroot
from harness.host import run
from harness.values.architectures import AMD64

MUTABLE_SCHEMA = "mutable/schema_generated.h"
_SCHEMA_FOLDERS = ("tensorflow/compiler/mlir/lite/schema", "tensorflow/lite/schema")
_FLATC_MAIN = "worker/flatc/main.cc"
_FLATC_PARTS = ("code_generators", "file_manager", "idl_gen_cpp", "idl_parser", "util")


def is_generated(header: str) -> bool:
    return header.endswith((".pb.h", MUTABLE_SCHEMA))


def with_missing_headers(
    cache: Cache, libraries: Libraries, sources: Sources, missing: Collection[str]
) -> Sources:
    """`missing` has what some files include and the sources lack."""
    steps = {}
    if protos := sorted(h.replace(".pb.h", ".proto") for h in missing if h.endswith(".pb.h")):
        steps[f"{GENERATED}more/"] = generated_code(sources, libraries, protos)
    if any(header.endswith(MUTABLE_SCHEMA) for header in missing):
        steps[f"{GENERATED}flatc/"] = _mutable_schema(libraries, sources)
    for prefix, step in steps.items():
        sources = sources.adding(prefix, [cache.get(step)], [prefix])
    return sources


def _mutable_schema(libraries: Libraries, sources: Sources) -> BuildStep:
    schema = next(filter(None, (sources.path(f"{at}/schema.fbs") for at in _SCHEMA_FOLDERS)))

    def build(cache: Cache, folder: Path) -> None:
        for place in ((folder / at / MUTABLE_SCHEMA).parent for at in _SCHEMA_FOLDERS):
            place.mkdir(parents=True)
            run([cache.get(tool) / "flatc", schema, f"{place}/"], doing="generate TFLite's schema")

    tool = _flatc(libraries)
    return BuildStep("lite-schema", [tool, schema.read_bytes()], build, needs=[tool])


def _flatc(libraries: Libraries) -> BuildStep:
    """Generated code compiles only against the FlatBuffers that generated it."""

    def build(cache: Cache, folder: Path) -> None:
        sources = library_sources(cache, libraries)
        parts = (f"{LIBRARIES}flatbuffers/src/{part}.cpp" for part in _FLATC_PARTS)
        # The generator of C++ names that of gRPC, which we never call.
        flags = ["-static", "-Wl,--unresolved-symbols=ignore-all"]
        linker = Linker(ObjectStore(cache, AMD64, sources), library_options, flags)
        linker.link([_FLATC_MAIN, *filter(sources.path, parts)], folder / "flatc")

    needs = [libraries.step, TOOLS, sysroot(AMD64)]
    return BuildStep("flatc", [*needs, worker_files("flatc/*")], build, "flatc", 15, needs)
