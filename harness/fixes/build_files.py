"""Edits BUILD files, and holds their dependencies to the includes. Bazel itself cannot run here."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

from harness.cpp.upstream.bazel import Rule, parse_rules
from harness.errors import BadInputError

Read = Callable[[str], str | None]
"""The text of a file, by its path from the root of the tree."""
_OFFERING = ("hdrs", "textual_hdrs", "srcs", "actual")
# What is generated, or of another project, is in no list of files.
_BY_NAME = {
    r"<gtest/.*": r"@com_google_googletest//:gtest.*",
    r"absl/(\w+)/.*": r"@com_google_absl//absl/\1(:.*)?",
    r"tensorflow/core/.*\.pb\.h": r"//tensorflow/core:protos_all_cc",
    r"from tensorflow\.core\..*_pb2": r"//tensorflow/core:protos_all_py",
    r".*/schema_generated\.h": r".*:schema_fbs.*",
}
_STANDARD = re.compile(r"<[\w.]+>|import \w+")
_FOR_A_NEW_TEST = {
    ".cc": ("//tensorflow/core:test", "//tensorflow/core:test_main"),
    ".py": ("//tensorflow/python/platform:client_testlib",),
}


def build_file_of(path: str) -> str:
    return str(PurePosixPath(path).with_name("BUILD"))


def with_deps(text: str, path: str, deps: Iterable[str]) -> str:
    """`text` is the BUILD file's. A file that has no rule in it is a new test, and gets one."""
    if not _rules_with(text, path):
        text, deps = _with_test_rule(text, path), [*deps, *_FOR_A_NEW_TEST[path[-3:]]]
    for label in deps:
        if label not in (rule := _rules_with(text, path)[0])["deps"]:
            text = _with_label(text, rule["name"][0], label)
    return text


def undeclared(read: Read, path: str, includes: Iterable[str]) -> list[str]:
    """Those that none of the direct dependencies of the file's rule offers."""
    rule = _rules_with(read(build_file_of(path)) or "", path)[0]
    labels = [f":{rule['name'][0]}", *rule["deps"]]
    offered = {file for label in labels for file in _offered(read, rule, label, set())}

    def is_declared(include: str) -> bool:
        for pattern, label in _BY_NAME.items():
            if found := re.fullmatch(pattern, include):
                return any(re.fullmatch(found.expand(label), each) for each in labels)
        module = re.fullmatch(r"from (\S+) import (\w+).*", include)
        return (f"{module[1].replace('.', '/')}/{module[2]}.py" if module else include) in offered

    return [each for each in includes if not _STANDARD.fullmatch(each) and not is_declared(each)]


def _rules_with(text: str, path: str) -> list[Rule]:
    """Not the groups of files, which have no dependencies."""
    file = PurePosixPath(path)
    is_test = file.stem.endswith("_test")
    rules = (rule for rule in parse_rules(text, file.parent) if "deps" in rule.attributes)
    return [r for r in rules if (file.name in r["srcs"] if is_test else r.has_source(file.name))]


def _offered(read: Read, user: Rule, label: str, seen: set[str]) -> Iterator[str]:
    package, name = user.place_of(label)
    if (place := str(package / name)) in seen:
        return
    seen.add(place)
    yield place
    for rule in parse_rules(read(str(package / "BUILD")) or "", package):
        if name in rule["name"]:
            yield from (str(package / f"{prefix}.h") for prefix in rule["prefix"])
            for each in (each for attribute in _OFFERING for each in rule[attribute]):
                yield from _offered(read, rule, each, seen)


def _with_test_rule(text: str, path: str) -> str:
    """With the macro that most of the package's tests use."""
    file = PurePosixPath(path)
    macros = re.findall(rf"^(\w+_test)\((?:\n .*)*?_test\{file.suffix}", text, re.MULTILINE)
    if not macros or not file.stem.endswith("_test"):
        raise BadInputError(f"this version's {build_file_of(path)} has no rule for {file.name}")
    lines = [f'name = "{file.stem}"', 'size = "small"', f'srcs = ["{file.name}"]', "deps = []"]
    body = "".join(f"    {line},\n" for line in lines)
    return f"{text}\n{Counter(macros).most_common()[0][0]}(\n{body})\n"


def _with_label(text: str, name: str, label: str) -> str:
    """In buildifier's order, and one to a line."""
    calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
    keywords = ({each.arg: each.value for each in call.keywords} for call in calls)
    deps = next(k["deps"] for k in keywords if getattr(k.get("name"), "value", None) == name)
    listed = next((each for each in _terms(deps) if isinstance(each, ast.List)), None)
    lines = text.split("\n")
    if listed is None:
        at = int(deps.end_lineno or 0) - 1
        lines[at] = f'{lines[at].removesuffix(",")} + ["{label}"],'
        return "\n".join(lines)
    labels = {each.lineno: str(ast.literal_eval(each)) for each in listed.elts}
    if listed.lineno == listed.end_lineno:
        line, every = lines[listed.lineno - 1], [label, *ast.literal_eval(listed)]
        inside = "".join(f'        "{each}",\n' for each in sorted(every, key=_order))
        start, end = line[: listed.col_offset], line[listed.end_col_offset :]
        lines[listed.lineno - 1] = f"{start}[\n{inside}    ]{end}"
    else:
        later = (at for at, other in labels.items() if _order(other) > _order(label))
        lines.insert(next(later, int(listed.end_lineno or 0)) - 1, f'        "{label}",')
    return "\n".join(lines)


def _terms(sum_of: ast.expr) -> list[ast.expr]:
    if isinstance(sum_of, ast.BinOp):
        return [*_terms(sum_of.left), *_terms(sum_of.right)]
    return [sum_of]


def _order(label: str) -> tuple[int, list[str]]:
    return ":/@".index(label[0]), re.split("[.:]", label)
