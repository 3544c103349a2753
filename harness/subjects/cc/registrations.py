"""Finds files by what they register. Nothing calls into them, so no symbol leads there."""

import functools
import re

from harness.cpp.sources import Sources, is_for_us

_KERNELS = ("tensorflow/core/kernels/", "tensorflow/c/kernels/")
_OP_FOLDERS = ("tensorflow/core/ops/", "tensorflow/c/kernels/ops/")
_ABOUT_TO_NAME_AN_OP = (
    r'(?:\b(?:Name|TF_NewKernelBuilder)\(\s*|\b[A-Z][A-Z_0-9]+\((?:[\w:<>\s]+,)*\s*)"'
)


class Registrations:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.text = sources.text

    def matching(self, pattern: str) -> list[str]:
        """The files of TensorFlow in which a regular expression is found."""
        search = re.compile(pattern).search
        return [name for name in self._registering if search(self.text(name))]

    def implementing(self, op: str) -> list[str]:
        """The files that register kernels for the op."""
        # Some give the name as a constant, or deep in a macro's arguments.
        files = self._kernels.get(op) or self._mentions.get(op, [])
        headers = [f'#include "{name}"' for name in files if name.endswith(".h")]
        users = [
            name
            for name in (self._kernel_files if headers else ())
            if any(header in self.text(name) for header in headers)
            # A file that names ops of its own wants the header for something else.
            and 'Name("' not in self.text(name)
        ]
        return sorted({name for name in (*files, *users) if name.endswith(".cc")})

    @functools.cached_property
    def _registering(self) -> list[str]:
        texts = ((name, self.text(name)) for name in self._sources.compilable)
        return [name for name, text in texts if "REGISTER" in text or "Register" in text]

    @functools.cached_property
    def definitions(self) -> dict[str, str]:
        """Each op, with the file that registers its definition."""
        files = [name for name in self._sources.compilable if name.startswith(_OP_FOLDERS)]
        pattern = re.compile(r'(?:REGISTER_(?:[A-Z]+_)?OP|TF_NewOpDefinitionBuilder)\(\s*"(\w+)"')
        return {op: name for name in files for op in pattern.findall(self.text(name))}

    @functools.cached_property
    def _kernel_files(self) -> list[str]:
        return [n for n in self._sources.names if n.startswith(_KERNELS) and is_for_us(n)]

    @functools.cached_property
    def _kernels(self) -> dict[str, list[str]]:
        return self._by_name(_ABOUT_TO_NAME_AN_OP, "REGISTER")

    @functools.cached_property
    def _mentions(self) -> dict[str, list[str]]:
        return self._by_name('"', "REGISTER_KERNEL_BUILDER")

    def _by_name(self, before: str, sign: str) -> dict[str, list[str]]:
        """The files of kernels that have this sign, by each quoted word that follows `before`."""
        found: dict[str, list[str]] = {}
        named = re.compile(rf'{before}(\w+)"')
        for name in self._kernel_files:
            if sign in (text := self.text(name)):
                for op in set(named.findall(text)):
                    found.setdefault(op, []).append(name)
        return found
