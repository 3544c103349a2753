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
from harness.cpp.file_lists import groups_among, listed
from harness.cpp.linking import Linker, UnbuildableError, files_by_object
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
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

_CONTENTS = "contents.json"
_COST_OF_MORE_DTYPES = 0.3
OptionsFor = Callable[[str], Options]


@dataclass(frozen=True)
class Contents:
    """What a worker was built from."""

    roots: list[str]
    linked: list[str]
    groups: list[list[str]]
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
    title: ClassVar[str]
    seconds: ClassVar[float]
    """The CPU time for the stock worker."""
    seconds_for_an_op: ClassVar[float]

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

    @abstractmethod
    def kernel_options(
        self, architecture: Architecture, usual: OptionsFor, ops: Ops, is_optimised: bool
    ) -> OptionsFor:
        """`is_optimised` is for the kernels in which a large model spends its time."""

    def tools(self, architecture: Architecture) -> list[BuildStep]:
        """What it and its kernels are built with, besides the compiler."""
        return []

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
            sources = self.sources()
            roots, options = self.roots(sources), self.options(architecture, sources)

            def link(likely: Sequence[str]) -> dict[str, Compiled]:
                store = ObjectStore(cache, architecture, sources)
                linker = Linker(store, options, self.link_flags(architecture))
                groups = groups_among(usual, sources, options) if likely else []
                return linker.link(roots, folder / "worker", likely, groups)

            try:
                linked = _with_last_list(cache, [self.name, self.tree.name], usual, link)
            except UnbuildableError as error:
                kind = BadInputError if self.tree.is_users_own else SetupError
                finding = why_unbuildable(cache, architecture, sources, options, error)
                raise kind(f"TensorFlow {self.tree} {finding}") from error
            _record(folder, roots, linked, {})

        own = [worker_files("**/*.h"), worker_files("**/*.cc"), code_behind(type(self).__module__)]
        usual = self._listed(self.name)
        inputs = [self.tree.identity, TOOLS, sysroot(architecture), own, usual]
        tree = [self.tree.place] if isinstance(self.tree.place, BuildStep) else []
        needs = [
            *tree,
            self.tree.libraries.step,
            TOOLS,
            sysroot(architecture),
            self.root(architecture),
        ]
        needs += self.tools(architecture)
        name, title = f"{self.name}-{architecture.name}", f"{self.title} for {architecture.name}"
        return BuildStep(name, inputs, build, title, self.seconds, needs, gigabytes=1)

    def kernel_work(self, architecture: Architecture, ops: Ops) -> tuple[str, float]:
        """The title and the CPU time of building these kernels."""
        dtypes = max(map(len, ops.values()), default=1)
        seconds = 4 + len(ops) * self.seconds_for_an_op * dtypes**_COST_OF_MORE_DTYPES
        return f"kernels of {self.title} for {architecture.name}", seconds

    def derived(
        self,
        architecture: Architecture,
        changed: Mapping[str, bytes],
        probes: Mapping[str, Probes],
        ops: Ops | None = None,
        is_optimised: bool = False,
    ) -> BuildStep:
        """With these files of the tree replaced or added, probes in them, and these kernels."""
        probes = {path: each for path, each in probes.items() if each}

        def build(_: Cache, folder: Path) -> None:
            with scratch_in(folder) as overlay:
                for name, content in changed.items():
                    (overlay / name).parent.mkdir(parents=True, exist_ok=True)
                    (overlay / name).write_bytes(content)
                try:
                    self._link(architecture, overlay, changed, probes, ops, is_optimised, folder)
                except CommandError as error:
                    if not changed:
                        raise
                    raise BadInputError(f"the patch does not compile: {error}") from error

        wanted = None if ops is None else {op: sorted(dtypes) for op, dtypes in ops.items()}
        kinds = [kind for kind, has in (("patched", changed), ("ops", ops)) if has]
        name = "-".join([self.name, architecture.name, *kinds])
        stock, usual = self.stock(architecture), self._listed(f"{self.name}-kernels")
        inputs = [stock, dict(changed), probes, wanted, is_optimised, usual]
        title, seconds = self.kernel_work(architecture, ops or {})
        if changed and not ops:
            title = f"{self.title} for {architecture.name}, patched"
        return BuildStep(name, inputs, build, title, seconds, [stock], gigabytes=0.5)

    def root(self, architecture: Architecture) -> BuildStep:
        """The libraries that the worker runs on."""
        packages = f"libc6 libgcc-s1 libjsoncpp25 libnsync-cpp1 libstdc++6 {RUNTIME_PACKAGES}"
        return debian_root(f"cc-root-{architecture.name}", architecture, packages)

    def program(self, architecture: Architecture, worker: BuildStep) -> Program:
        root = self.root(architecture)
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
        is_optimised: bool,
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
            options = self.kernel_options(architecture, options, ops, is_optimised)
            flags = [*self.kernel_link_flags(architecture), *flags]
        unbuilt = self.ops_lacking(ops or ())
        needs = {op: self.files_for(op, dtypes) for op, dtypes in (ops or {}).items()}
        linker = Linker(ObjectStore(cache, architecture, sources, probes), options, flags)
        # Each round of the search is a whole link, and a patch seldom changes what ops need.
        if cache.has(unpatched := self.derived(architecture, {}, {}, ops, is_optimised)):
            likely = Contents.of(cache.get(unpatched)).linked
        else:
            likely = [*stock.linked, *self._likely_kernels(set().union(*needs.values()))]
        # A changed file is compiled alone, so that the next change to it compiles no other. So are
        # kernels, so that their objects serve whichever of them a model or a selection asks for.
        groups = [tuple(name for name in group if name not in changed) for group in stock.groups]
        while True:
            roots = sorted(essential.union(*(needs[op] for op in needs if op not in unbuilt)))
            try:
                linked = linker.link(roots, folder / "worker", likely, groups)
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

    def _likely_kernels(self, roots: set[str]) -> list[str]:
        """The files for the ops of `quick`, if most of them are wanted anyway."""
        usual = self._listed(f"{self.name}-kernels")
        return usual if len(roots.intersection(usual)) > len(usual) / 2 else []

    def _listed(self, program: str) -> list[str]:
        return listed(program) if self.tree.libraries.fits_the_lists else []

    def _unbuilt(self, architecture: Architecture, ops: Ops | None) -> Collection[str]:
        """Without any patch."""
        return Contents.of(self.cache.get(self.derived(architecture, {}, {}, ops))).unbuilt


def _with_last_list(
    cache: Cache,
    key: object,
    usual: Sequence[str],
    link: Callable[[Sequence[str]], dict[str, Compiled]],
) -> dict[str, Compiled]:
    """The files that this tree needed last time, on either CPU, are most of what it needs now."""
    memory = cache.root / f"objects-lists/{digest_of([key, usual])}.txt"
    linked = None
    if likely := memory.read_text(errors="replace").splitlines() if memory.exists() else usual:
        # Two of them may have come to define one symbol.
        with contextlib.suppress(CommandError):
            linked = link(likely)
    linked = linked or link(())
    memory.parent.mkdir(exist_ok=True)
    memory.write_text("\n".join(linked))
    return linked


def _record(
    folder: Path, roots: list[str], linked: Mapping[str, Compiled], unbuilt: dict[str, str]
) -> None:
    read = sorted(set().union(*{made.files_read for made in linked.values()}))
    groups = [[*files] for files in files_by_object(linked).values() if files[1:]]
    contents = Contents(roots, [*linked], groups, read, unbuilt)
    (folder / _CONTENTS).write_text(json.dumps(vars(contents)))
