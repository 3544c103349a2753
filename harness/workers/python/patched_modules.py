"""Imports patched copies of TensorFlow's Python files in place of the wheel's."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

from .probes import Probes, with_probes


def use_patched_modules(sources: dict[str, bytes], probes: dict[str, Probes]) -> None:
    """`sources` maps a path such as `tensorflow/python/x.py` to its new text."""
    by_module = {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
        for path in sources
    }

    class PatchedLoader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            path = by_module[fullname]
            module = with_probes(ast.parse(sources[path]), probes.get(path, {}))
            return compile(module, f"<patched {fullname}>", "exec", dont_inherit=True)

    class PatchedFinder:
        def find_spec(
            self, name: str, path: Sequence[str] | None, _target: ModuleType | None = None, /
        ) -> ModuleSpec | None:
            if name not in by_module:
                return None
            spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
            spec.loader = PatchedLoader(name, spec.origin or name)
            return spec

    sys.meta_path.insert(0, PatchedFinder())
