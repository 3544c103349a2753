"""Builds a C++ worker from its recipe: stock, or with a patch or with kernels for some ops."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from harness.cache.own_code import code_behind
from harness.cache.store import BuildStep, Cache, scratch_in
from harness.cpp.affected_ops import ops_near
from harness.cpp.build_errors import why_unbuildable
from harness.cpp.contents import Contents, record
from harness.cpp.decoders import RUNTIME_PACKAGES
from harness.cpp.file_lists import groups_among, listed, with_last_list
from harness.cpp.linking import Linked, Linker, UnbuildableError
from harness.cpp.objects import ObjectStore, Options
from harness.cpp.protos import tree_sources
from harness.cpp.sources import Sources, is_for_us, worker_files
from harness.cpp.trees import Tree
from harness.debian.packages import debian_root
from harness.debian.toolchain import TOOLS, sysroot
from harness.errors import BadInputError, SetupError
from harness.host import CommandError
from harness.probes.changes import Probes
from harness.protocol.programs import Ops, Program, on_own_loader
from harness.values.architectures import Architecture
from harness.values.dtypes import BY_NAME

_COST_OF_MORE_DTYPES = 0.3
OptionsFor = Callable[[str], Options]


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

    @abstractmethod
    def ops_for_a_test(self, code: str) -> Collection[str]:
        """Those that one of TensorFlow's tests may run, by its text."""

    def definitions_for(self, source: str) -> set[str]:
        """The files that define the ops which this one names."""
        return set()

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

            def link(likely: Sequence[str]) -> Linked:
                store = ObjectStore(cache, architecture, sources)
                linker = Linker(store, options, self.link_flags(architecture))
                groups = groups_among(usual, sources, options) if likely else []
                return Linked(roots, linker.link(roots, folder / "worker", likely, groups), {})

            try:
                linked = with_last_list(cache, [self.name, self.tree.name], usual, link)
            except UnbuildableError as error:
                kind = BadInputError if self.tree.is_users_own else SetupError
                finding = why_unbuildable(cache, architecture, sources, options, error)
                raise kind(f"TensorFlow {self.tree} {finding}") from error
            record(folder, linked)

        own = [worker_files("**/*.h"), worker_files("**/*.cc"), code_behind(type(self).__module__)]
        usual = self.listed(self.name)
        inputs = [self.title, self.tree.identity, TOOLS, sysroot(architecture), own, usual]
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
            with overlay_of(changed, folder) as overlay:
                try:
                    self._link(architecture, overlay, changed, probes, ops, is_optimised, folder)
                except CommandError as error:
                    if not changed:
                        raise
                    raise BadInputError(f"the patch does not compile: {error}") from error

        wanted = None if ops is None else {op: sorted(dtypes) for op, dtypes in ops.items()}
        kinds = [kind for kind, has in (("patched", changed), ("ops", ops)) if has]
        name = "-".join([self.name, architecture.name, *kinds])
        stock, usual = self.stock(architecture), self.listed(f"{self.name}-kernels")
        inputs = [stock, dict(changed), probes, wanted, is_optimised, usual]
        title, seconds = self.kernel_work(architecture, ops or {})
        if changed and not ops:
            title = f"{self.title} for {architecture.name}, patched"
        return BuildStep(name, inputs, build, title, seconds, [stock], gigabytes=0.5)

    def files_added(self, changed: Collection[str]) -> set[str]:
        """A new file may register something, and then no symbol would lead to it."""
        root, ours = self.tree.root(self.cache), filter(is_for_us, changed)
        return {name for name in ours if name.endswith(".cc") and not (root / name).exists()}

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
        overlay: Path | None,
        changed: Collection[str],
        probes: Mapping[str, Probes],
        ops: Ops | None,
        is_optimised: bool,
        folder: Path,
    ) -> None:
        """Links all the ops that can be linked, and gives the reason for each that is left."""
        cache, sources = self.cache, self.sources(overlay)
        stock = Contents.of(cache.get(self.stock(architecture)))
        essential = {*stock.roots, *self.files_added(changed)}
        options, flags = self.options(architecture, sources), self.link_flags(architecture)
        if ops is not None:
            options = self.kernel_options(architecture, options, ops, is_optimised)
            flags = [*self.kernel_link_flags(architecture), *flags]
        lacking = self.ops_lacking(ops or ())
        needs = {op: self.files_for(op, d) for op, d in (ops or {}).items() if op not in lacking}
        linker = Linker(ObjectStore(cache, architecture, sources, probes), options, flags)
        # Each round of the search is a whole link, and a patch seldom changes what ops need.
        if cache.has(unpatched := self.derived(architecture, {}, {}, ops, is_optimised)):
            likely = Contents.of(cache.get(unpatched)).linked
        else:
            likely = [*stock.linked, *self.likely_kernels(set().union(*needs.values()))]

        def blame_the_patch(error: UnbuildableError, unbuilt: Collection[str]) -> None:
            is_fatal = not essential.isdisjoint(error.obstacles)
            if changed and (is_fatal or {*unbuilt} - {*self._unbuilt(architecture, ops)}):
                finding = why_unbuildable(cache, architecture, sources, options, error)
                raise BadInputError(f"the patch {finding}") from error

        # Kernels are in no group, so that their objects serve whichever of them are asked for.
        groups, worker = stock.groups_without(changed), folder / "worker"
        linked = linker.link_what_can_be(essential, needs, worker, likely, groups, blame_the_patch)
        record(folder, replace(linked, unbuilt={**lacking, **linked.unbuilt}))

    def likely_kernels(self, roots: set[str]) -> list[str]:
        """The files for the ops of `quick`, if most of them are wanted anyway."""
        usual = self.listed(f"{self.name}-kernels")
        return usual if len(roots.intersection(usual)) > len(usual) / 2 else []

    def listed(self, program: str) -> list[str]:
        return listed(program) if self.tree.libraries.fits_the_lists else []

    def _unbuilt(self, architecture: Architecture, ops: Ops | None) -> Collection[str]:
        """Without any patch."""
        return Contents.of(self.cache.get(self.derived(architecture, {}, {}, ops))).unbuilt


@contextlib.contextmanager
def overlay_of(changed: Mapping[str, bytes], folder: Path) -> Iterator[Path | None]:
    """These files, for a while, inside a step's folder."""
    with scratch_in(folder) as overlay:
        for name, content in changed.items():
            (overlay / name).parent.mkdir(parents=True, exist_ok=True)
            (overlay / name).write_bytes(content)
        yield overlay if changed else None
