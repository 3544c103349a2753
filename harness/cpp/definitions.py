"""Guesses, by reading the source, which files may define a symbol that a link lacks."""

import bisect
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from harness.cpp.sources import GENERATED, Sources
from harness.cpp.symbols import scopes_of

# A definition begins its line, and its name ends at a bracket, a sign or a semicolon.
_DEFINED = re.compile(
    r"^(?!namespace|using|#|class|struct|template|typedef|static |inline|enum)(?=[\w:/])"
    r"(?:alignas\(\w+\))?[^\n(=;{]*?(?:(\w+)(?:<[^\n(]*>)?::\s*)?(~?\w+)(?:(?<=operator)|(?:<[^\n(]*>)?\s*[(=;\[{])",
    re.MULTILINE,
)
_IMPLEMENTATION = re.compile(r'#include "(\S+_(?:impl|cpu)\.h)"')
_PART = re.compile(r'#include "(\S+\.inc)"')
_PROTO_SYMBOL = re.compile(r"descriptor_table_(\w+)_2eproto|_?(\w+)_(?:default_instance|globals)_")
_CPP_TYPES = {"int16": "short", "int32": "int", "int64": "long"}
_MOST_GUESSES = 3


class Definitions:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._defined_in = functools.cache(lambda file: _definitions_in(sources.text(file)))
        # A template's hundreds of instances all ask the same.
        self._holding = functools.cache(self._files_holding)
        self._mentions = functools.cache(self._has_words)

    def guesses(self, symbol: str, files_read: Collection[str]) -> Iterator[str]:
        """The likeliest first. `files_read` are those of the object that wants the symbol."""
        *scopes, member = scopes_of(symbol)
        owner = scopes[-1] if scopes and scopes[-1][0].isupper() else ""
        names = [owner] if member == "operator" and owner else [member.lstrip("~"), owner]
        declaring = [
            file
            for file in sorted(files_read)
            if file.endswith(".h") and self._mentions(file, *names)
        ]
        yield from self._generated(member, owner, declaring)
        headers = [file for file in declaring if not file.startswith(GENERATED)]
        # What x.h declares is defined in x.cc, or in files such as x_cpu_impl_3.cc.
        beside = [file for header in headers for file in self._named_like(header)]
        beside.sort(key=lambda file: file.rpartition(".")[0] + ".h" not in headers)
        yield from (file for file in beside if self._defines(file, scopes, member))
        elsewhere = [file for file in self._holding(member) if self._defines(file, scopes, member)]
        elsewhere.sort(key=lambda file: (not self._includes_any(file, headers), len(file)))
        yield from elsewhere[:_MOST_GUESSES]
        # A file may also declare, by itself, a template that x_cpu_float.cc instantiates.
        own = (f for f in sorted(files_read) if f.endswith(".cc") and self._mentions(f, *names))
        kin = (self._named_like(re.sub(r"(_ops?)?\.cc$", "", file)) for file in own)
        beside += sorted(itertools.chain(*kin), key=lambda file: not _is_for_its_type(file, symbol))
        # Failing that, it is made by a macro or is an instance of a template.
        yield from (file for file in beside if self._instantiates(file, scopes, names))
        twins = (header.removesuffix(".h") + ".cc" for header in headers)
        yield from [
            file for file in twins if file in beside and _opens(self._with_parts(file), scopes)
        ][:_MOST_GUESSES]
        # A few headers hold definitions, for the one file that includes them.
        holders = (name for name in self.sources.names if name.endswith(".h"))
        homes = [h for h in holders if h not in files_read and self._defines(h, scopes, member)]
        includes = [f'#include "{self.sources.included_as(home)}"' for home in homes]
        users = (file for include in includes for file in self._holding(include))
        yield from itertools.islice(users, _MOST_GUESSES)

    def _generated(self, member: str, owner: str, declaring: list[str]) -> Iterator[str]:
        table, instance = found.groups() if (found := _PROTO_SYMBOL.fullmatch(member)) else ("", "")
        for header in declaring:
            file = header.removesuffix(".h") + ".cc"
            signs = [f"{owner or member}::{member if owner else ''}", f"\n{member}("]
            if table:
                signs = [f"DescriptorTable {member} = "]
            elif instance:
                signs = [f" {instance}::"]
            elif not owner:
                signs += [f" {member}(", f" {member}[] = ", f" {member} = "]
            if header.endswith(".pb.h") and any(sign in self.sources.text(file) for sign in signs):
                yield file

    def _with_parts(self, file: str) -> str:
        """Some files only choose which `.inc` holds their code."""
        text = self.sources.text(file)
        parts = filter(None, map(self.sources.included_by, _PART.findall(text)))
        return "\n".join([text, *map(self.sources.text, parts)])

    def _has_words(self, file: str, *names: str) -> bool:
        text = self.sources.text(file)
        return all(name in text for name in names) and all(
            re.search(rf"{re.escape(name)}\b", text) for name in names if name
        )

    def _named_like(self, header: str) -> list[str]:
        stem, files = header.removesuffix(".h").removesuffix("_impl"), self.sources.compilable
        return files[bisect.bisect(files, stem) : bisect.bisect(files, f"{stem}~")]

    def _defines(self, file: str, scopes: list[str], member: str) -> bool:
        text = self.sources.text(file)
        owners = self._defined_in(file).get(member, ()) if member.lstrip("~") in text else ()
        is_of_a_class = bool(scopes) and scopes[-1][0].isupper()
        in_scope = bool(owners) and (scopes[-1:] or [""])[0] in owners
        return (in_scope or ("" in owners and not is_of_a_class)) and _opens(text, scopes)

    def _instantiates(self, file: str, scopes: list[str], names: list[str]) -> bool:
        text = self.sources.text(file)
        included = filter(None, map(self.sources.included_by, _IMPLEMENTATION.findall(text)))
        return any(
            self._mentions(each, names[-1] or names[0]) and _opens(self.sources.text(each), scopes)
            for each in (file, *included)
        )

    def _includes_any(self, file: str, headers: list[str]) -> bool:
        text = self.sources.text(file)
        return any(f'/{PurePosixPath(header).name}"' in text for header in headers)

    def _files_holding(self, member: str) -> list[str]:
        return [file for file in self.sources.compilable if member in self.sources.text(file)]


def _definitions_in(text: str) -> dict[str, set[str]]:
    """Each name that a line defines, with the scopes that qualify it there."""
    found: dict[str, set[str]] = {}
    for owner, name in _DEFINED.findall(text):
        found.setdefault(name, set()).add(owner)
    return found


def _is_for_its_type(file: str, symbol: str) -> bool:
    ending = PurePosixPath(file).stem.rpartition("_")[2]
    return bool(re.search(rf"Device, (\w+::)*{_CPP_TYPES.get(ending, ending)}\b", symbol))


def _opens(text: str, scopes: list[str]) -> bool:
    """Whether the text names these namespaces. Abseil's come from a macro, TFLite's by alias."""
    spaces = [
        scope for scope in scopes if scope.islower() and not re.match(r"lts_|debian|impl$", scope)
    ]
    return all(re.search(rf"namespace (?:\w+::)*{space}\b|\b{space}::", text) for space in spaces)
