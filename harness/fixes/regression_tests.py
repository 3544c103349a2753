"""Puts a regression test into upstream's file, or into one of its own."""

import datetime
import re

from harness.fixes.catalogue import RegressionTest
from harness.fixes.includes import in_order
from harness.subjects.lite.recipe import is_lites

_PYTHON_ENDING = 'if __name__ == "__main__":\n  test.main()\n'
_CLOSING_NAMESPACES = re.compile(r"(?:^\}  // namespace.*\n+)+", re.MULTILINE)
_LICENCE = re.compile(r"(?s).*?={20,}(\*/)?\n")


def standalone(test: RegressionTest) -> str:
    includes = in_order(test.all_includes)
    if test.is_python:
        return f"{includes}\n\n\n{test.code}\n\n{_PYTHON_ENDING}"
    outer = test.namespace or ("tflite" if is_lites(test.path) else "tensorflow")
    opening, closing = (
        f"namespace {outer} {{\nnamespace {{",
        f"}}  // namespace\n}}  // namespace {outer}",
    )
    return f"{includes}\n\n{opening}\n\n{test.code}\n{closing}\n"


def new_file(test: RegressionTest, neighbour: str) -> str:
    """With the licence that heads the text of a neighbour."""
    licence = found[0] if (found := _LICENCE.match(neighbour)) else ""
    licence = re.sub(r"20\d\d", str(datetime.date.today().year), licence, count=1)
    topic = test.path.rpartition("/")[2].removesuffix("_test.py").replace("_", " ")
    docstring = f'"""Tests of {topic} handling."""\n' if test.is_python else ""
    return f"{licence}{docstring}\n{standalone(test)}"


def added_to(text: str, test: RegressionTest) -> str:
    """At the end, inside any namespaces."""
    if test.is_python:
        at = text.rindex("if __name__")
        return f"{text[:at]}{test.code}\n\n{text[at:]}"
    at = max((found.start() for found in _CLOSING_NAMESPACES.finditer(text)), default=len(text))
    return f"{text[:at]}{test.code}\n{text[at:]}"


def is_in(text: str, test: RegressionTest) -> bool:
    heads = re.findall(r"^ *(?:TEST\w*\(.*\)|class \w+Test\(|def test\w+)", test.code, re.MULTILINE)
    return all(head in text for head in heads)
