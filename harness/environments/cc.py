"""The `cc` subject: TensorFlow's C++ runtime and our worker, linked into one program."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.environments.cache import BuildStep, Cache, scratch_in
from harness.environments.cc_compiler import ObjectStore, compiler_inputs, worker_files
from harness.environments.cc_flags import SELDOM_RUN
from harness.environments.commands import DISK_FULL, CommandError, run
from harness.environments.debian import debian_root
from harness.environments.programs import Program, on_own_loader
from harness.environments.toolchain import compiler
from harness.errors import BadInputError
from harness.values.architectures import Architecture

BUILT_FROM = "built-from.json"
_MANIFEST = tomllib.loads(Path(__file__).with_name("cc_sources.toml").read_text())
_LINK_FLAGS = """
    -no-pie -s -Wl,--gc-sections,--wrap=_ZN3tsl4port6MallocEm,--wrap=_ZN3tsl4port4FreeEPv
    -l:libprotobuf.a -l:libfarmhash.a -l:libhighwayhash.a -l:libdouble-conversion.a
    -l:libsnappy.a -l:libz.a -lnsync_cpp -ljsoncpp
""".split()


def listed(table: str) -> list[str]:
    folders = _MANIFEST[table].items()
    return [f"{folder}/{name}.cc" for folder, names in folders for name in names.split()]


def linked_sources() -> list[str]:
    # The linker keeps the first copy of an inline function, which should be an optimised one.
    sources = [*listed("linked"), *worker_files("*.cc")]
    return sorted(sources, key=lambda source: bool(SELDOM_RUN.match(source)))


def runtime_root(architecture: Architecture) -> BuildStep:
    packages = "libc6 libgcc-s1 libjsoncpp25 libnsync-cpp1 libstdc++6"
    return debian_root(f"cc-root-{architecture.name}", architecture, packages)


def program(cache: Cache, architecture: Architecture, changed: Mapping[str, bytes]) -> Program:
    worker = patched_worker(architecture, changed) if changed else stock_worker(architecture)
    return program_of(cache, architecture, worker)


def program_of(cache: Cache, architecture: Architecture, worker: BuildStep) -> Program:
    folders = {"root": cache.get(runtime_root(architecture)), "worker": cache.get(worker)}
    command = (*on_own_loader(architecture, f"lib/{architecture.triple}"), "@worker@/worker")
    return Program("cc", architecture, command, folders, {"TF_CPP_MIN_LOG_LEVEL": "2"})


def stock_worker(architecture: Architecture) -> BuildStep:
    def build(cache: Cache, folder: Path) -> None:
        store = ObjectStore(cache, architecture)
        link(cache, architecture, store.compile(linked_sources()).values(), [], folder)
        (folder / BUILT_FROM).write_text(json.dumps(sorted(store.files_read(linked_sources()))))

    own_code = worker_files("*.h") | worker_files("*.cc")
    inputs = [compiler_inputs(architecture), _MANIFEST, _LINK_FLAGS, own_code]
    return BuildStep(f"cc-{architecture.name}", inputs, build, "about 10 minutes of CPU time, once")


def patched_worker(architecture: Architecture, changed: Mapping[str, bytes]) -> BuildStep:
    """The worker with these files of TensorFlow's tree replaced or added."""

    def build(cache: Cache, folder: Path) -> None:
        store = ObjectStore(cache, architecture)
        with scratch_in(folder) as scratch:
            for name, content in changed.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(content)

            def objects(sources: list[str], new: Iterable[str] = ()) -> Iterable[Path]:
                stock = store.compile(sources)
                stale = [s for s in sources if not store.files_read([s]).isdisjoint(changed)]
                return (stock | store.compile_patched([*stale, *new], scratch)).values()

            known = {*linked_sources(), *listed("spare")}
            new = [name for name in changed if name.endswith(".cc") and name not in known]
            try:
                linked = objects(linked_sources(), new)
                try:
                    link(cache, architecture, linked, [], folder)
                except CommandError:
                    link(cache, architecture, linked, objects(listed("spare")), folder)
            except CommandError as error:
                if DISK_FULL in error.output:
                    raise
                raise BadInputError(f"the patch does not compile: {error}") from error

    inputs = [stock_worker(architecture), dict(changed)]
    return BuildStep(
        f"cc-{architecture.name}-patched", inputs, build, "seconds for each file it touches"
    )


def link(
    cache: Cache,
    architecture: Architecture,
    whole: Iterable[Path],
    if_needed: Iterable[Path],
    folder: Path,
) -> None:
    objects = [*whole, "-Wl,--start-lib", *if_needed, "-Wl,--end-lib"]
    command = [*compiler(cache, architecture), *map(str, objects), *_LINK_FLAGS]
    run([*command, "-o", folder / "worker"], doing=f"link the cc-{architecture.name} worker")
