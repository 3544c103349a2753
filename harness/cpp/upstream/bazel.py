"""Reads a tree's BUILD files, as far as that is possible without running them."""

import ast
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

XLA_ROOT = "third_party/xla"
"""Bazel takes it for a repository of its own, so its labels and paths begin there."""
_FILES_KEPT = 32


@dataclass(frozen=True)
class Rule:
    package: PurePosixPath
    attributes: dict[str, list[str]]
    """Every string in each, whatever `select` or `glob` it stands in."""

    def __getitem__(self, attribute: str) -> list[str]:
        return self.attributes.get(attribute, [])

    def has_source(self, name: str) -> bool:
        is_listed = name in (*self["srcs"], *self["hdrs"])
        return is_listed or name.startswith(tuple(self["prefix"]))

    def place_of(self, label: str) -> tuple[PurePosixPath, str]:
        """The package and the name that one of its labels stands for."""
        repository, is_absolute, rest = label.partition("//")
        if not is_absolute:
            return self.package, label.removeprefix(":")
        is_xlas = "xla" in repository or (not repository and self.package.is_relative_to(XLA_ROOT))
        package, _, name = rest.partition(":")
        return PurePosixPath(XLA_ROOT if is_xlas else "", package), name or package.split("/")[-1]


def rules_in(root: Path, package: PurePosixPath) -> list[Rule]:
    with contextlib.suppress(OSError, ValueError):
        return parse_rules((root / package / "BUILD").read_text(), package)
    return []


@functools.lru_cache(_FILES_KEPT)
def parse_rules(text: str, package: PurePosixPath) -> list[Rule]:
    try:
        module = ast.parse(text)
    except SyntaxError:
        return []
    variables: dict[str, list[str]] = {}
    for each in (each for each in module.body if isinstance(each, ast.Assign)):
        variables[ast.unparse(each.targets[0])] = _strings(each.value, variables)
    calls = (node.keywords for node in ast.walk(module) if isinstance(node, ast.Call))
    rules = (Rule(package, {str(k.arg): _strings(k.value, variables) for k in c}) for c in calls)
    return [rule for rule in rules if rule["name"]]


def rules_with(root: Path, path: str) -> list[Rule]:
    """Those that compile a file. Its package is the nearest folder that has a BUILD file."""
    file = PurePosixPath(path)
    package = next((at for at in file.parents if (root / at / "BUILD").is_file()), file.parent)
    name = str(file.relative_to(package))
    return [rule for rule in rules_in(root, package) if rule.has_source(name)]


def data_of(root: Path, test: str) -> set[str]:
    """The files that a test declares as its data, and that the tree has."""
    seen = set()

    def files(rule: Rule, attribute: str) -> Iterator[Path]:
        for package, name in map(rule.place_of, rule[attribute]):
            if (package, name) not in seen and name and ".." not in PurePosixPath(name).parts:
                seen.add((package, name))
                yield from (root / package).glob(f"{name}/*" if name.endswith("**") else name)
                for group in (each for each in rules_in(root, package) if name in each["name"]):
                    yield from files(group, "actual" if group["actual"] else "srcs")

    found = (file for rule in rules_with(root, test) for file in files(rule, "data"))
    return {str(file.relative_to(root)) for file in found if file.is_file()}


def _strings(value: ast.AST, variables: dict[str, list[str]]) -> list[str]:
    found: list[object] = []
    for node in ast.walk(value):
        if isinstance(node, ast.Constant):
            found.append(node.value)
        elif isinstance(node, ast.Name):
            found += variables.get(node.id, ())
    return [each for each in found if isinstance(each, str)]
