"""Has a tree's own FlatBuffers write the C++ for a schema."""

from collections.abc import Sequence
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.cpp.flags import library_options
from harness.cpp.libraries import Libraries
from harness.cpp.linking import Linker
from harness.cpp.objects import ObjectStore
from harness.cpp.protos import library_sources
from harness.cpp.sources import LIBRARIES, worker_files
from harness.debian.toolchain import TOOLS, sysroot
from harness.host import run
from harness.values.architectures import AMD64

_MAIN = "worker/flatc/main.cc"
_PARTS = ("code_generators", "file_manager", "idl_gen_cpp", "idl_parser", "util")


def generated_from(schema: Path, libraries: Libraries, headers: Sequence[str]) -> BuildStep:
    """Each of `headers` is a path in the step's folder, and gets the same code."""

    def build(cache: Cache, folder: Path) -> None:
        for header in headers:
            (place := (folder / header).parent).mkdir(parents=True)
            name = Path(header).name.removesuffix("_generated.h")
            command: list[str | Path] = [cache.get(tool) / "flatc", schema, f"{place}/", name]
            run(command, doing=f"generate code from {schema.name}")

    tool = _flatc(libraries)
    return BuildStep("lite-schema", [tool, schema.read_bytes(), headers], build, needs=[tool])


def _flatc(libraries: Libraries) -> BuildStep:
    """Generated code compiles only against the FlatBuffers that generated it."""

    def build(cache: Cache, folder: Path) -> None:
        sources = library_sources(cache, libraries)
        parts = (f"{LIBRARIES}flatbuffers/src/{part}.cpp" for part in _PARTS)
        # The generator of C++ names that of gRPC, which we never call.
        flags = ["-static", "-Wl,--unresolved-symbols=ignore-all"]
        linker = Linker(ObjectStore(cache, AMD64, sources), library_options, flags)
        linker.link([_MAIN, *filter(sources.path, parts)], folder / "flatc")

    needs = [libraries.step, TOOLS, sysroot(AMD64)]
    return BuildStep("flatc", [*needs, worker_files("flatc/*")], build, "flatc", 15, needs)
