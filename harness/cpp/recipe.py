"""Builds a C++ worker from its recipe: stock, or with a patch or with kernels for some ops."""

import contextlib
import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.cache.own_code import code_behind
from harness.cache.store import BuildStep, Cache, digest_of, scratch_in
from harness.cpp.affected_ops import ops_near
from harness.cpp.build_errors import why_unbuildable
from harness.cpp.decoders import RUNTIME_PACKAGES
from harness.cpp.linking import Linker, UnbuildableError
from harness.cpp.objects import Compiled, ObjectStore, Options
from harness.cpp.protos import tree_sources
from harness.cpp.sources import GENERATED, TREE_INCLUDES, Sources, is_for_us, worker_files
from harness.cpp.trees import Tree
from harness.debian.packages import debian_root
from harness.debian.toolchain import TOOLS, sysroot
from harness.errors import BadInputError, SetupError
from harness.host import CommandError
from harness.probes.changes import Probes
from harness.protocol.programs import Ops, Program, on_own_loader
from harness.values.architectures import AMD64, Architecture
from harness.values.dtypes import BY_NAME

_CONTENTS = "contents.json"
OptionsFor = Callable[[str], Options]


@dataclass(frozen=True)
class Contents:
    """What a worker was built from."""

    roots: list[str]
    linked: list[str]
    files_read: list[str]
    unbuilt: dict[str, str]
    """The ops that were asked for and cannot be built, each with the reason."""

    @classmethod
    def of(cls, folder: Path) -> "Contents":
        return cls(**json.loads((folder / _CONTENTS).read_bytes()))

    def depends_on(self, path: str) -> bool:
        """Whether a file of the tree was read, or for a proto, the code made from it."""
        if not path.endswith(".proto"):
            return path in self.files_read
        inside = path.removeprefix(max(filter(path.startswith, TREE_INCLUDES), key=len))
        return f"{GENERATED}{inside.removesuffix('.proto')}.pb.h" in self.files_read


class Recipe(ABC):
    """What is particular to one kind of worker. All its other files follow from symbols."""

    name: ClassVar[str]
    takes: ClassVar[str]

    def __init__(self, cache: Cache, tree: Tree) -> None:
        self.cache = cache
        self.tree = tree

    @abstractmethod
    def sources(self, overlay: Path | None = None) -> Sources:
        """The files in `overlay` hide the tree's own."""

    @abstractmethod
    def roots(self, sources: Sources) -> list[str]: ...

    @abstractmethod
    def options(self, architecture: Architecture, sources: Sources) -> OptionsFor: ...

    @abstractmethod
    def link_flags(self, architecture: Architecture) -> list[str]: ...

    @abstractmethod
    def ops(self) -> Collection[str]:
        """All that the tree has."""

    @abstractmethod
    def files_for(self, op: str, dtypes: Collection[str]) -> set[str]:
        """The roots that register an op's kernels."""

    def kernel_options(self, architecture: Architecture, usual: OptionsFor, ops: Ops) -> OptionsFor:
        return usual

    def kernel_link_flags(self, architecture: Architecture) -> list[str]:
        return []

    def ops_in(self, path: str) -> list[str]:
        return ops_near(path, self.stock_sources, self._files_by_op)

    @functools.cached_property
    def stock_sources(self) -> Sources:
        return tree_sources(self.cache, self.tree)

    @functools.cached_property
    def _files_by_op(self) -> dict[str, set[str]]:
        return {op: self.files_for(op, BY_NAME) for op in self.ops()}

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        absent = (op for op in ops if op not in self.ops())
        return dict.fromkeys(absent, f"TensorFlow {self.tree} does not have it")

    def stock(self, architecture: Architecture) -> BuildStep:
        def build(cache: Cache, folder: Path) -> None:
            cache.prefetch(self.tree.libraries.step, TOOLS, sysroot(architecture), sysroot(AMD64))
            sources = self.sources()
            roots, options = self.roots(sources), self.options(architecture, sources)

            def link(likely: Sequence[str]) -> dict[str, Compiled]:
                store = ObjectStore(cache, architecture, sources)
                linker = Linker(store, options, self.link_flags(architecture))
                return linker.link(roots, folder / "worker", likely)

            try:
                linked = _with_last_list(cache, [self.name, self.tree.name], link)
            except UnbuildableError as error:
                kind = BadInputError if self.tree.is_users_own else SetupError
                finding = why_unbuildable(cache, architecture, sources, options, error)
                raise kind(f"TensorFlow {self.tree} {finding}") from error
            _record(folder, roots, linked, {})

        own = [worker_files("**/*.h"), worker_files("**/*.cc"), code_behind(type(self).__module__)]
        inputs = [self.tree.identity, TOOLS, sysroot(architecture), own]
        return BuildStep(f"{self.name}-{architecture.name}", inputs, build, self.takes, gigabytes=1)

    def derived(
        self,
        architecture: Architecture,
        changed: Mapping[str, bytes],
        probes: Mapping[str, Probes],
        ops: Ops | None = None,
    ) -> BuildStep:
        """With these files of the tree replaced or added, probes in them, and these kernels."""
        probes = {path: each for path, each in probes.items() if each}

        def build(_: Cache, folder: Path) -> None:
            with scratch_in(folder) as overlay:
                for name, content in changed.items():
                    (overlay / name).parent.mkdir(parents=True, exist_ok=True)
                    (overlay / name).write_bytes(content)
                try:
                    self._link(architecture, overlay, changed, probes, ops, folder)
                except CommandError as error:
                    if not changed:
                        raise
                    raise BadInputError(f"the patch does not compile: {error}") from error

        wanted = None if ops is None else {op: sorted(dtypes) for op, dtypes in ops.items()}
        kinds = [kind for kind, has in (("patched", changed), ("ops", ops)) if has]
        name = "-".join([self.name, architecture.name, *kinds])
        takes = "up to a minute for each kernel that is new here" if ops else "a few seconds"
        inputs = [self.stock(architecture), dict(changed), probes, wanted]
        return BuildStep(name, inputs, build, takes, gigabytes=0.5)

    def program(self, architecture: Architecture, worker: BuildStep) -> Program:
        packages = f"libc6 libgcc-s1 libjsoncpp25 libnsync-cpp1 libstdc++6 {RUNTIME_PACKAGES}"
        root = debian_root(f"cc-root-{architecture.name}", architecture, packages)
        folders = {"root": self.cache.get(root), "worker": self.cache.get(worker)}
        command = (*on_own_loader(architecture, f"lib/{architecture.triple}"), "@worker@/worker")
        return Program(self.name, architecture, command, folders, {"TF_CPP_MIN_LOG_LEVEL": "2"})

    def _link(
        self,
        architecture: Architecture,
        overlay: Path,
        changed: Collection[str],
        probes: Mapping[str, Probes],
        ops: Ops | None,
        folder: Path,
    ) -> None:
        """Links all the ops that can be linked, and gives the reason for each that is left."""
        cache, sources = self.cache, self.sources(overlay if changed else None)
        stock, root = Contents.of(cache.get(self.stock(architecture))), self.tree.root(cache)
        # A new file may register something, and then no symbol would lead to it.
        added = [name for name in changed if name.endswith(".cc") and not (root / name).exists()]
        essential = {*stock.roots, *filter(is_for_us, added)}
        options, flags = self.options(architecture, sources), self.link_flags(architecture)
        if ops is not None:
            options = self.kernel_options(architecture, options, ops)
            flags = [*self.kernel_link_flags(architecture), *flags]
        unbuilt = self.ops_lacking(ops or ())
        needs = {op: self.files_for(op, dtypes) for op, dtypes in (ops or {}).items()}
        linker = Linker(ObjectStore(cache, architecture, sources, probes), options, flags)
        likely = stock.linked
        # Each round of the search is a whole link, and a patch seldom changes what ops need.
        if cache.has(unpatched := self.derived(architecture, {}, {}, ops)):
            likely = Contents.of(cache.get(unpatched)).linked
        while True:
            roots = sorted(essential.union(*(needs[op] for op in needs if op not in unbuilt)))
            try:
                linked = linker.link(roots, folder / "worker", likely)
                return _record(folder, roots, linked, unbuilt)
            except UnbuildableError as error:
                blocked = {op: files & error.obstacles.keys() for op, files in needs.items()}
                for op in (op for op in needs if blocked[op]):
                    obstacle = error.obstacles[min(blocked[op])]
                    unbuilt.setdefault(op, f"{Path(obstacle.source).name} {obstacle.summary}")
                is_fatal = not essential.isdisjoint(error.obstacles)
                if changed and (is_fatal or unbuilt.keys() - self._unbuilt(architecture, ops)):
                    finding = why_unbuildable(cache, architecture, sources, options, error)
                    raise BadInputError(f"the patch {finding}") from error
                if is_fatal:
                    raise

    def _unbuilt(self, architecture: Architecture, ops: Ops | None) -> Collection[str]:
        """Without any patch."""
        return Contents.of(self.cache.get(self.derived(architecture, {}, {}, ops))).unbuilt


def _with_last_list(
    cache: Cache, key: object, link: Callable[[Sequence[str]], dict[str, Compiled]]
) -> dict[str, Compiled]:
    """The files that this tree needed last time, on either CPU, are most of what it needs now."""
    memory = cache.root / f"objects-lists/{digest_of(key)}.txt"
    linked = None
    if memory.exists():
        # Two of them may have come to define one symbol.
        with contextlib.suppress(CommandError):
            linked = link(memory.read_text(errors="replace").splitlines())
    linked = linked or link(())
    memory.parent.mkdir(exist_ok=True)
    memory.write_text("\n".join(linked))
    return linked


def _record(
    folder: Path, roots: list[str], linked: Mapping[str, Compiled], unbuilt: dict[str, str]
) -> None:
    read = sorted({name for made in linked.values() for name in made.files_read})
    (folder / _CONTENTS).write_text(json.dumps(vars(Contents(roots, [*linked], read, unbuilt))))
