"""Links a program from its roots, and finds every other file that it needs on the way.

The linker says which symbols the live code lacks. The source suggests files for each, and an
object's own table says whether the guess was right.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.cpp.definitions import Definitions
from harness.cpp.groups import Group
from harness.cpp.objects import Compiled, ObjectStore, Options
from harness.cpp.symbols import defined_in, demangled
from harness.debian.toolchain import compiler
from harness.errors import SetupError
from harness.host import CommandError, run

_UNDEFINED = re.compile(r"^(.+?\.o)[:(].*undefined reference to '(.+)'$", re.MULTILINE)
_LINK_FLAGS = ("-no-pie", "-s", "-Wl,--gc-sections,--no-demangle")
_LINES_SHOWN = 12


@dataclass(frozen=True)
class Obstacle:
    """Why a file cannot be part of the program."""

    source: str
    """The file at fault, which may be one that it needs."""
    error: str = ""
    symbol: str = ""

    @property
    def summary(self) -> str:
        name = Path(self.source).name
        if reason := re.search(r"error: (.*)", self.error):
            return f"{name} does not compile: {reason[1]}"
        return f"{name} needs {self.symbol[:120]}, which cannot be built here"

    def __str__(self) -> str:
        if not self.error:
            return f"{self.source} needs {self.symbol}, which no file was found to define"
        lines = [line for line in self.error.splitlines() if not line.startswith("In file incl")]
        shown = "\n".join(f"    {line[:300]}" for line in lines[:_LINES_SHOWN])
        return f"{self.source} does not compile:\n{shown}"


class UnbuildableError(SetupError):
    def __init__(self, obstacles: Mapping[str, Obstacle]) -> None:
        super().__init__("\n".join(sorted({*map(str, obstacles.values())})))
        self.obstacles = obstacles
        """For each root that cannot be built."""


@dataclass(frozen=True)
class Linked:
    roots: list[str]
    files: Mapping[str, Compiled]
    unbuilt: Mapping[str, str]
    """The optional parts that were left out, each with the reason."""


def files_by_object(compiled: Mapping[str, Compiled]) -> dict[Path, Group]:
    found: dict[Path, Group] = {}
    for source, made in compiled.items():
        found[made.path] = (*found.get(made.path, ()), source)
    return found


class Linker:
    def __init__(
        self,
        store: ObjectStore,
        options: Callable[[str], Options],
        link_flags: Sequence[str],
        definitions: Definitions | None = None,
    ) -> None:
        self._store = store
        self._options = options
        self._link_flags = link_flags
        self._definitions = definitions or Definitions(store.sources)
        self._compiled: dict[str, Compiled] = {}
        self._offered: dict[str, set[str]] = {}
        self._obstacles: dict[str, Obstacle] = {}
        self._suppliers: set[str] = set()

    def require(self, source: str) -> None:
        """Raise unless it compiles."""
        self._compile({source})
        if source in self._obstacles:
            raise UnbuildableError({source: self._obstacles[source]})

    def link(
        self,
        roots: Collection[str],
        output: Path,
        likely: Iterable[str] = (),
        groups: Iterable[Group] = (),
    ) -> dict[str, Compiled]:
        """Gives the files that were linked. `likely` ones save rounds, and may be in `groups`."""
        self._suppliers |= {source for source in likely if self._store.sources.path(source)}
        self._compile({*roots, *self._suppliers}, groups)
        while True:
            if blocked := {r: self._obstacles[r] for r in roots if r in self._obstacles}:
                raise UnbuildableError(blocked)
            linked = self._in_order({*roots, *self._suppliers} - self._obstacles.keys())
            if not (missing := self._try_to_link(linked, output)):
                return linked
            self._supply(missing, linked)

    def link_what_can_be(
        self,
        essential: Collection[str],
        optional: Mapping[str, Collection[str]],
        output: Path,
        likely: Sequence[str],
        groups: Sequence[Group],
        on_obstacle: Callable[[UnbuildableError, Collection[str]], None] = lambda *_: None,
    ) -> Linked:
        """`optional` has the roots of each part, such as an op, that may be left out."""
        unbuilt: dict[str, str] = {}
        while True:
            kept = (files for part, files in optional.items() if part not in unbuilt)
            roots = sorted(set(essential).union(*kept))
            try:
                return Linked(roots, self.link(roots, output, likely, groups), unbuilt)
            except UnbuildableError as error:
                for part, files in optional.items():
                    if blocked := error.obstacles.keys() & files:
                        unbuilt.setdefault(part, error.obstacles[min(blocked)].summary)
                on_obstacle(error, unbuilt)
                if error.obstacles.keys() & essential:
                    raise

    def _in_order(self, sources: set[str]) -> dict[str, Compiled]:
        # The linker keeps the first copy of an inline function, which should be an optimised one.
        ordered = sorted(sources, key=lambda source: ("-O0" in self._options(source).flags, source))
        return {source: self._compiled[source] for source in ordered}

    def _compile(self, sources: set[str], groups: Iterable[Group] = ()) -> None:
        fresh = sources - self._compiled.keys()
        wanted = {name: self._options(name) for name in sorted(fresh)}
        whole = (g for g in groups if fresh.issuperset(g) and len({*map(wanted.get, g)}) == 1)
        made = self._store.compile(wanted, whole)
        self._compiled |= made
        self._obstacles |= {name: Obstacle(name, c.error) for name, c in made.items() if c.error}

    def _try_to_link(self, linked: Mapping[str, Compiled], output: Path) -> dict[str, set[str]]:
        """Each symbol that is missing, with files that want it."""
        sources = {str(path): files for path, files in files_by_object(linked).items()}
        command = [*compiler(self._store.cache, self._store.architecture), *sources]
        try:
            run([*command, *_LINK_FLAGS, *self._link_flags, "-o", output], doing=f"link {output}")
        except CommandError as error:
            missing: dict[str, set[str]] = {}
            for path, symbol in _UNDEFINED.findall(error.output):
                if path in sources:
                    missing.setdefault(symbol, set()).update(sources[path])
            if not missing:
                raise
            return missing
        return {}

    def _supply(self, missing: Mapping[str, set[str]], linked: Collection[str]) -> None:
        """Adds a supplier for each symbol, or else an obstacle for each file that wants it."""
        names = demangled(self._store.cache, missing)
        searches = {
            symbol: self._guesses(names[symbol], min(wanters), linked)
            for symbol, wanters in missing.items()
        }
        tried: dict[str, list[str]] = {symbol: [] for symbol in missing}
        unmet = set(missing)
        while searches:
            guesses = {symbol: next(search, None) for symbol, search in searches.items()}
            files = {file for file in guesses.values() if file}
            self._compile(files)
            for file in sorted(files - self._obstacles.keys()):
                if met := unmet & self._offered_by(file):
                    self._suppliers.add(file)
                    unmet -= met
            for symbol, guess in guesses.items():
                tried[symbol] += [guess] if guess else []
                if guess is None or symbol not in unmet:
                    del searches[symbol]
        wanters = {wanter for symbol in unmet for wanter in missing[symbol]}
        if self._split_groups_of(wanters):  # Only then can the linker tell which file it is.
            return
        for symbol in sorted(unmet):
            causes = (self._obstacles[file] for file in tried[symbol] if file in self._obstacles)
            cause = next(causes, None)
            for wanter in missing[symbol]:
                self._obstacles.setdefault(wanter, cause or Obstacle(wanter, symbol=names[symbol]))

    def _split_groups_of(self, sources: set[str]) -> bool:
        groups = files_by_object(self._compiled).values()
        members = {name for g in groups if g[1:] and not sources.isdisjoint(g) for name in g}
        self._compiled = {n: made for n, made in self._compiled.items() if n not in members}
        self._compile(members)
        return bool(members)

    def _guesses(self, name: str, wanter: str, linked: Collection[str]) -> Iterator[str]:
        seen = set(linked)
        for file in self._definitions.guesses(name, self._compiled[wanter].files_read):
            if file not in seen:
                seen.add(file)
                yield file

    def _offered_by(self, source: str) -> set[str]:
        if source not in self._offered:
            self._offered[source] = defined_in(self._compiled[source].path)
        return self._offered[source]
