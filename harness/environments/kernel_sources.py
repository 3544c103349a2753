"""Finds, by reading TensorFlow's source, the files behind an op and behind a missing symbol."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

_KERNELS = "tensorflow/core/kernels"
_NOT_FOR_US = re.compile(
    r"_test|test_|testlib|testutil|_benchmark|gpu|\.cu\.|cuda|rocm|mkl|tpu|/fuzzing/|/risc/"
    r"|/mlir_generated/|_fuzz"
)
_COMMENT = re.compile(r"^\s*//.*", re.MULTILINE)
_ABOUT_TO_NAME_AN_OP = r'(?:\bName\(\s*|\b[A-Z][A-Z_0-9]+\((?:[\w:<>\s]+,)*\s*)"'


class KernelSources:
    def __init__(self, tree: Path, third_party: Path, spare: Iterable[str]) -> None:
        self._tree = tree
        self._third_party = third_party
        self._spare = list(spare)
        self._texts: dict[str, str] = {}

    def defining(self, op: str) -> str | None:
        """The file that registers the op's definition."""
        return self._definitions.get(op)

    def implementing(self, op: str) -> list[str]:
        """The files that register kernels for the op."""
        files = self._registrations.get(op, [])
        headers = [f'#include "{name}"' for name in files if name.endswith(".h")]
        users = [
            name
            for name in (self._kernel_files if headers else ())
            if any(header in self._text(name) for header in headers)
            # A file that names ops of its own wants the header for something else.
            and 'Name("' not in self._text(name)
        ]
        return sorted({name for name in (*files, *users) if name.endswith(".cc")})

    def likely_to_define(self, symbol: str, files_read: Iterable[str]) -> Iterator[set[str]]:
        """Sets of files, the likeliest first. `files_read` are those of the object that wants it.

        What `x.h` declares is defined in `x.cc`, or in files such as `x_cpu_impl_3.cc`.
        """
        names = _names_in(symbol)
        patterns = [re.compile(rf"\b{re.escape(name)}\b") for name in names]

        def mentions(file: str) -> bool:
            text = self._text(file)
            return all(name in text for name in names) and all(p.search(text) for p in patterns)

        def defines(file: str) -> bool:
            included = re.findall(r'#include "(\S+_(?:impl|cpu)\.h)"', self._text(file))
            return mentions(file) or any(map(mentions, included))

        headers = [PurePosixPath(f) for f in files_read if f.endswith(".h") and mentions(f)]
        for ending in ".cc", "*.cc":
            stems = ((str(h.parent), h.stem.removesuffix("_impl")) for h in headers)
            yield {f for at, stem in stems for f in self._files(at, stem + ending) if defines(f)}
        # Failing that, a file with a line that begins as a definition of it does.
        begins = re.compile(rf"^(?:[\w:<>*&]+ )*{re.escape('::'.join(names))}\(", re.MULTILINE)
        nearby = {f for header in headers for f in self._files(str(header.parent), "*.cc")}
        yield {f for f in nearby if mentions(f) and begins.search(self._text(f))}
        if symbol.startswith(("absl::", "re2::")):
            yield set(filter(mentions, self._spare))
        messages = (self._third_party / "generated").rglob("*.pb.cc")
        generated = (str(path.relative_to(self._third_party)) for path in messages)
        qualified = "::".join(names) + "(" if len(names) > 1 else f"{names[0]}::{names[0]}("
        yield {
            name
            for name in (*self._spare, *generated, *self._kernel_files)
            if name.endswith(".cc") and qualified in self._text(name)
        }

    @functools.cached_property
    def _definitions(self) -> dict[str, str]:
        files = [
            *self._files("tensorflow/core/ops", "*.cc"),
            *self._files("tensorflow/c/kernels/ops", "*.cc"),
        ]
        pattern = re.compile(r'(?:REGISTER_OP|TF_NewOpDefinitionBuilder)\(\s*"(\w+)"')
        return {op: name for name in files for op in pattern.findall(self._text(name))}

    @functools.cached_property
    def _kernel_files(self) -> list[str]:
        return [*self._files(_KERNELS, "**/*.cc"), *self._files(_KERNELS, "**/*.h")]

    @functools.cached_property
    def _registrations(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        named = re.compile(rf'{_ABOUT_TO_NAME_AN_OP}(\w+)"')
        for name in self._kernel_files:
            if "REGISTER" in (text := self._text(name)):
                for op in set(named.findall(text)):
                    found.setdefault(op, []).append(name)
        return found

    def _files(self, folder: str, pattern: str) -> list[str]:
        names = (str(path.relative_to(self._tree)) for path in (self._tree / folder).glob(pattern))
        return sorted(name for name in names if not _NOT_FOR_US.search(name.replace("output", "")))

    def _text(self, name: str) -> str:
        if name not in self._texts:
            path = (self._tree if name.startswith("tensorflow/") else self._third_party) / name
            self._texts[name] = _COMMENT.sub("", path.read_text("latin-1")) if path.exists() else ""
        return self._texts[name]


def _names_in(symbol: str) -> list[str]:
    """The class and the member in a demangled symbol, or the one of them that it has."""
    bare, count = symbol, 1
    while count:
        bare, count = re.subn(r"<[^<>]*>|\[abi:\w+\]", "", bare)
    parts = bare.partition("(")[0].split()[-1].split("::")
    # TensorFlow's namespaces are in lower case, and its classes are not.
    names = [part.lstrip("~") for part in parts[-2:] if not part.startswith("operator")]
    return list(dict.fromkeys([*(n for n in names[:-1] if n[:1].isupper()), *names[-1:]])) or parts
