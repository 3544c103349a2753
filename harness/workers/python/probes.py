"""Notes which of a patch's changed lines run."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Mapping, Sequence

Probes = Mapping[str, Sequence[tuple[tuple[int, int], tuple[int, int]]]]
"""Each name, with the lines and columns of the statements that it goes before."""
_HOOK = "__xarch_ran__"
MET_IN_FUNCTIONS: set[str] = set()
_MET_ON_IMPORT: set[str] = set()


def with_probes(module: ast.Module, probes: Probes) -> ast.Module:
    by_line: dict[int, list[str]] = {}
    for name, spans in probes.items():
        for (line, _), _ in spans:
            by_line.setdefault(line, []).append(name)

    def add_to(node: ast.AST, in_function: bool) -> None:
        in_function |= isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                add_to(child, in_function)
        for _, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                block[:] = [each for old in block for each in (*calls(old, in_function), old)]

    def calls(statement: ast.stmt, in_function: bool) -> list[ast.stmt]:
        if names := by_line.get(statement.lineno):
            lead = "\n" * (statement.lineno - 1)
            return ast.parse(f"{lead}{_HOOK}({names!r}, {in_function})").body
        return []

    setattr(builtins, _HOOK, _meet)
    add_to(module, in_function=False)
    return module


def take_probes_met() -> list[str]:
    met = sorted(MET_IN_FUNCTIONS | _MET_ON_IMPORT)
    MET_IN_FUNCTIONS.clear()
    _MET_ON_IMPORT.clear()
    return met


def _meet(names: Sequence[str], in_function: bool) -> None:
    (MET_IN_FUNCTIONS if in_function else _MET_ON_IMPORT).update(names)
