"""The `cc` subject: TensorFlow's C++ runtime and our worker, linked into one program."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.environments import cpp
from harness.environments.cache import BuildStep, Cache, digest_of, scratch_in
from harness.environments.commands import DISK_FULL, CommandError
from harness.environments.cpp.flags import RuntimeOptions
from harness.environments.cpp.linking import Linker, UnbuildableError
from harness.environments.cpp.objects import Compiled, ObjectStore, Options
from harness.environments.cpp.protos import tree_sources, with_generated_code
from harness.environments.cpp.roots import worker_roots
from harness.environments.cpp.sources import (
    GENERATED,
    TREE_INCLUDES,
    Sources,
    is_for_us,
    worker_files,
)
from harness.environments.cpp.trees import Tree
from harness.environments.debian import debian_root
from harness.environments.programs import Program, on_own_loader
from harness.environments.toolchain import TOOLS, sysroot
from harness.errors import BadInputError, SetupError
from harness.probes.changes import Probes
from harness.values.architectures import AMD64, Architecture

_CONTENTS = "contents.json"
_LINK_FLAGS = """
    -Wl,--wrap=_ZN3tsl4port6MallocEm,--wrap=_ZN3tsl4port4FreeEPv
    -l:libfarmhash.a -l:libhighwayhash.a -l:libdouble-conversion.a -l:libsnappy.a -ljsoncpp
""".split()


@dataclass(frozen=True)
class Contents:
    """What a worker was built from."""

    roots: list[str]
    linked: list[str]
    files_read: list[str]

    @classmethod
    def of(cls, folder: Path) -> "Contents":
        return cls(**json.loads((folder / _CONTENTS).read_bytes()))

    def depends_on(self, path: str) -> bool:
        """Whether a file of the tree was read, or for a proto, the code made from it."""
        if not path.endswith(".proto"):
            return path in self.files_read
        inside = path.removeprefix(max(filter(path.startswith, TREE_INCLUDES), key=len))
        return f"{GENERATED}{inside.removesuffix('.proto')}.pb.h" in self.files_read


def runtime_root(architecture: Architecture) -> BuildStep:
    packages = "libc6 libgcc-s1 libjsoncpp25 libnsync-cpp1 libstdc++6"
    return debian_root(f"cc-root-{architecture.name}", architecture, packages)


def program_of(cache: Cache, architecture: Architecture, worker: BuildStep) -> Program:
    folders = {"root": cache.get(runtime_root(architecture)), "worker": cache.get(worker)}
    command = (*on_own_loader(architecture, f"lib/{architecture.triple}"), "@worker@/worker")
    return Program("cc", architecture, command, folders, {"TF_CPP_MIN_LOG_LEVEL": "2"})


def stock_worker(tree: Tree, architecture: Architecture) -> BuildStep:
    def build(cache: Cache, folder: Path) -> None:
        cache.prefetch(tree.libraries.step, TOOLS, sysroot(architecture), sysroot(AMD64))
        sources = with_generated_code(cache, tree, tree_sources(cache, tree))
        roots = worker_roots(sources)
        options = RuntimeOptions(tree.version, architecture)

        def link(likely: Sequence[str]) -> dict[str, Compiled]:
            store = ObjectStore(cache, architecture, sources)
            return linker(tree, store, options).link(roots, folder / "worker", likely)

        try:
            linked = _with_last_list(cache, tree, link)
        except UnbuildableError as error:
            kind = BadInputError if tree.is_users_own else SetupError
            finding = _finding(cache, architecture, sources, options, error)
            raise kind(f"TensorFlow {tree} {finding}") from error
        _record(folder, roots, linked)

    own_code = worker_files("*.h") | worker_files("*.cc") | worker_files("shims/**/*.h")
    rules = [path.read_bytes() for path in sorted(Path(cpp.__file__).parent.glob("*.py"))]
    inputs = [tree.identity, TOOLS, sysroot(architecture), _LINK_FLAGS, own_code, rules]
    takes = "about 20 minutes of CPU time at first, and then only what has changed"
    return BuildStep(f"cc-{architecture.name}", inputs, build, takes)


def patched_worker(
    tree: Tree,
    architecture: Architecture,
    changed: Mapping[str, bytes],
    probes: Mapping[str, Probes] | None = None,
) -> BuildStep:
    """The worker with these files of the tree replaced or added, and with probes in them."""
    stock, options = stock_worker(tree, architecture), RuntimeOptions(tree.version, architecture)
    wanted = {path: each for path, each in (probes or {}).items() if each}

    def build(cache: Cache, folder: Path) -> None:
        before, root = Contents.of(cache.get(stock)), tree.root(cache)
        # A new file may register something, and then no symbol would lead to it.
        added = [name for name in changed if name.endswith(".cc") and not (root / name).exists()]
        roots = [*before.roots, *filter(is_for_us, added)]
        with scratch_in(folder) as overlay:
            for name, content in changed.items():
                (overlay / name).parent.mkdir(parents=True, exist_ok=True)
                (overlay / name).write_bytes(content)
            try:
                sources = with_generated_code(cache, tree, tree_sources(cache, tree, overlay))
                store = ObjectStore(cache, architecture, sources, wanted)
                linked = linker(tree, store, options).link(roots, folder / "worker", before.linked)
            except UnbuildableError as error:
                finding = _finding(cache, architecture, sources, options, error)
                raise BadInputError(f"the patch {finding}") from error
            except CommandError as error:
                if DISK_FULL in error.output:
                    raise
                raise BadInputError(f"the patch does not compile: {error}") from error
        _record(folder, roots, linked)

    name, takes = f"cc-{architecture.name}-patched", "seconds for each file it touches"
    return BuildStep(name, [stock, dict(changed), wanted], build, takes)


def linker(tree: Tree, store: ObjectStore, options: Callable[[str], Options]) -> Linker:
    return Linker(store, options, [*_LINK_FLAGS, *tree.libraries.link_flags, "-l:libz.a"])


def _with_last_list(
    cache: Cache, tree: Tree, link: Callable[[Sequence[str]], dict[str, Compiled]]
) -> dict[str, Compiled]:
    """The files that this tree needed last time, on either CPU, are most of what it needs now."""
    memory = cache.root / f"objects-lists/{digest_of(tree.name)}.txt"
    linked = None
    if memory.exists():
        # Two of them may have come to define one symbol.
        with contextlib.suppress(CommandError):
            linked = link(memory.read_text(errors="replace").splitlines())
    linked = linked or link(())
    memory.parent.mkdir(exist_ok=True)
    memory.write_text("\n".join(linked))
    return linked


def _record(folder: Path, roots: list[str], linked: Mapping[str, Compiled]) -> None:
    read = {name for made in linked.values() for name in made.files_read}
    (folder / _CONTENTS).write_text(json.dumps(vars(Contents(roots, [*linked], sorted(read)))))


def _finding(
    cache: Cache,
    architecture: Architecture,
    sources: Sources,
    options: Callable[[str], Options],
    error: UnbuildableError,
) -> str:
    """Completes "this source ...". Code that compiles on one CPU alone is a fault of its own."""
    obstacles = sorted(
        set(error.obstacles.values()), key=lambda each: (not each.error, each.source)
    )
    first = obstacles[0]
    lines = [f"does not {'compile' if first.error else 'link'} for {architecture.name}. {first}"]
    if first.error and architecture != AMD64:
        control = ObjectStore(cache, AMD64, sources).compile({first.source: options(first.source)})
        lines.append(
            "It does not compile for amd64 either."
            if control[first.source].error
            else f"It compiles for amd64, so the fault shows on {architecture.name} alone."
        )
    if others := sorted({each.source for each in obstacles} - {first.source}):
        lines.append(f"{len(others)} more cannot be built, such as {', '.join(others[:5])}.")
    return "\n".join(lines)
