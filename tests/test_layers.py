"""The packages are those of docs/architecture.md, and imports run one way, in its order."""

import ast
import re

from harness.bundled import PACKAGE

PAGE = (PACKAGE.parent / "docs/architecture.md").read_text()
ROWS = re.findall(r"^\| (`.*?) \|", PAGE.partition("## Packages")[2].partition("\n## ")[0], re.M)
ORDER = [name for row in ROWS for name in re.findall(r"`(\w+)(?:/|\.py)`", row)]


def imports_in(file):
    """The packages of ours that it imports, however it spells them."""
    package = file.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = []
        if isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            names = [".".join(filter(None, [*start, node.module, a.name])) for a in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("harness."))


def test_the_page_lists_every_package():
    there = {path.stem for path in PACKAGE.glob("*.py")} - {"__init__", "__main__"}
    there |= {path.parent.name for path in PACKAGE.glob("*/*.py")}
    assert sorted(ORDER) == sorted(there)


def test_no_package_imports_from_one_below_it():
    backwards = []
    for file in PACKAGE.rglob("*.py"):
        if (own := file.relative_to(PACKAGE).parts[0].removesuffix(".py")) in ORDER:
            later = ORDER[ORDER.index(own) + 1 :]
            backwards += (f"{file} imports {name}" for name in imports_in(file) if name in later)
    assert backwards == []


def test_workers_import_only_what_is_sent_with_them():
    files = [*PACKAGE.glob("workers/**/*.py")]
    assert {name for file in files for name in imports_in(file)} == {"workers", "protocol"}
    assert [file for file in files if "from harness" in file.read_text()] == []
