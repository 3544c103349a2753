"""Chooses files to compile as one, so that their headers and templates are worked through once.

A group must mean what its files meant alone. So a file's macros end with it, and it joins no file
that uses a name which it keeps to itself. A clash that this misses shows as a compiler's error.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.cpp.sources import Sources

Group = tuple[str, ...]
_Scope = tuple[str, ...]
_NOT_CODE = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|//[^\n]*|/\*.*?\*/""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(\w+)", re.MULTILINE)
_HEADER = re.compile(r'^[ \t]*#[ \t]*include[ \t]+(?!"\S+\.inc")', re.MULTILINE)
# What goes on acting after the file: some pragmas, and headers that give Eigen another name.
_LASTING = re.compile(
    r"# *pragma +(pack|clang (section|attribute)|STDC)|/eigen_(support|tensor_reduced_\w+)\.h"
)
# Once any file has read <math.h>, these take a float as it is, and no longer as a double.
_C_MATHS = re.compile(
    r"(?<![\w:.>])(f?abs|sqrt|pow|exp|log(2|10|1p)?|round|floor|ceil|fmod|a?(sin|cos|tan)h?)\("
)
_IMPLEMENTATION = re.compile(r'#include "(\S+_impl\.h)"')
_STRUCTURE = re.compile(r'(?:\bnamespace\b\s*([\w:]*)|\bextern\s*"")\s*\{|[{};]')
_NAME = re.compile(r"(?<![\w.])(?<!->)(?:\w*::)*[A-Za-z_]\w*")
_BRACKETED = re.compile(r"\([^()]*\)|<[^<>()]*>|\[[^\[\]]*\]")
_TYPE_HEAD = re.compile(r"\b(?:class|struct|union|enum)\s+(?:class\s+)?(\w+)(?!\s*(?:\w*::|[*&]))")
_DECLARATOR = re.compile(r"(?<![\w:.])([A-Za-z_]\w*)\s*(?:[=@]|$)")
_MACRO_NAME = re.compile(r"[A-Z_0-9]+|operator|const|final")
# Only a build for a GPU reaches it.
_HARMLESS_MACROS = {"EIGEN_USE_GPU"}
# One meaning throughout TensorFlow, and many headers give them too.
_SHARED_ALIASES = {"CPUDevice", "GPUDevice"}


@dataclass
class _File:
    """What a file could do to another in its group, and what could be done to it."""

    must_be_alone: bool = False
    own_names: dict[tuple[_Scope, str], str] = field(default_factory=dict)
    """Each with its text, if it is only another name for something."""
    names_used: set[str] = field(default_factory=set)
    scopes: set[_Scope] = field(default_factory=lambda: {()})

    def would_change(self, other: "_File") -> bool:
        return any(
            (name in other.names_used and scope in other.scopes)
            or (scope and f"{scope[-1]}::{name}" in other.names_used)
            for (scope, name), alias in self.own_names.items()
            if not alias or (name not in _SHARED_ALIASES and alias not in other.own_names.values())
        )


def form_groups(
    sources: Sources, alike: Iterable[str], most: Callable[[str], int], flags: Sequence[str]
) -> list[Group]:
    """Of files that are all compiled with these flags. `most` limits the size of a file's group."""
    groups: list[dict[str, _File]] = []
    for name in (name for name in sorted(alike) if most(name) > 1):
        if (file := _read(sources, name, flags)).must_be_alone:
            continue
        roomy = (group for group in groups if len(group) < min(map(most, [name, *group])))
        fitting = (
            group
            for group in roomy
            if not any(file.would_change(f) or f.would_change(file) for f in group.values())
        )
        if (group := next(fitting, None)) is None:
            groups.append(group := {})
        group[name] = file
    return [tuple(group) for group in groups if len(group) > 1]


def text_of(sources: Sources, group: Group) -> str:
    lines = []
    for name in group:
        macros = sorted(set(_MACRO.findall(sources.text(name))))
        lines += [f'#pragma push_macro("{macro}")' for macro in macros]
        lines += [f'#include "{sources.path(name)}"']
        lines += [f'#pragma pop_macro("{macro}")' for macro in macros]
    return "\n".join([*lines, ""])


def without_the_culprit(group: Group, error: str) -> Group:
    """The rest of a group that did not compile, or none if the error names no file of it."""
    named = sorted((error.find(f"{name}:"), name) for name in group if f"{name}:" in error)
    return tuple(name for name in group if named and name != named[0][1])


def _read(sources: Sources, name: str, flags: Sequence[str]) -> _File:
    text = sources.text(name)
    file = _File()
    # A macro that configures a header would come too late, if an earlier file has read the header.
    includes_end = max((found.start() for found in _HEADER.finditer(text)), default=0)
    early = {m for m in _MACRO.findall(text, 0, includes_end) if f"-D{m}" not in flags}
    file.must_be_alone = bool(early - _HARMLESS_MACROS or _LASTING.search(text))
    code = _NOT_CODE.sub(lambda found: '""' if found[0][0] in "R\"'" else " ", text)
    headers = filter(None, map(sources.included_by, _IMPLEMENTATION.findall(text)))
    file.must_be_alone |= any(map(_C_MATHS.search, [code, *map(sources.text, headers)]))
    for used in {*_NAME.findall(code)}:
        parts = used.split("::")
        file.names_used |= {parts[0] or parts[1], *map("::".join, itertools.pairwise(parts))}
    public = {*re.findall(r"\w+", sources.text(f"{name.rpartition('.')[0]}.h"))}
    for scope, statement in _statements(_DIRECTIVE.sub("", code)):
        named = tuple(filter(None, scope))
        file.scopes.update(named[:depth] for depth in range(len(named) + 1))
        file.must_be_alone |= statement.startswith("using namespace")
        is_alias = bool(re.match(r"using |typedef |namespace ", statement))
        is_hidden = named != scope or is_alias or statement.startswith("static ")
        for declared in _declared_by(statement):
            if is_hidden or declared not in public:
                file.own_names[named, declared] = statement if is_alias else ""
    return file


def _statements(code: str) -> Iterator[tuple[_Scope, str]]:
    """The heads of those outside any class or function. An unnamed namespace is ""."""
    namespaces: list[_Scope] = []
    depth = start = 0
    for found in _STRUCTURE.finditer(code):
        if depth:
            depth += found[0].endswith("{") - (found[0] == "}")
        elif len(found[0]) > 1:
            namespaces.append(() if found[1] is None else tuple(found[1].split("::")))
        elif found[0] == "}":
            del namespaces[-1:]
        else:
            head, depth = " ".join(code[start : found.start()].split()), int(found[0] == "{")
            if depth and re.search(r"\benum (?!class|struct)", head):
                values = code[found.end() : code.find("}", found.end())].split(",")
                yield from ((sum(namespaces, ()), " ".join(value.split())) for value in values)
            yield sum(namespaces, ()), head
        start = found.end()


def _declared_by(statement: str) -> set[str]:
    if found := re.fullmatch(r"using [\w:]*::(\w+)", statement):
        return {found[1]}
    count = 1
    while count:
        statement, count = _BRACKETED.subn(lambda b: "" if b[0][0] == "<" else "@", statement)
    names = (name for name in _DECLARATOR.findall(statement) if not _MACRO_NAME.fullmatch(name))
    is_a_member = re.search(r"\w::~?\w+\s*@", statement.partition("=")[0])
    return {*_TYPE_HEAD.findall(statement)[:1]} or (set() if is_a_member else {*[*names][:1]})
