"""Adds an include or an import where upstream's style wants it."""

import re
from collections.abc import Iterable

_LINE = re.compile(r"#include [\"<]|import \w|from \S+ import ")
# In the order of their blocks, which have a blank line between them.
_BLOCKS = (r"#include <\w+\.h>", r"#include <\w+>|import ", r"#include|from ")


def as_line(include: str) -> str:
    if " " in include:
        return include
    return f"#include {include}" if include.startswith("<") else f'#include "{include}"'


def lacking_in(text: str, includes: Iterable[str]) -> list[str]:
    lines = {re.split(r" +(?://|# )", line)[0] for line in text.splitlines()}
    return [each for each in dict.fromkeys(includes) if as_line(each) not in lines]


def with_includes(text: str, includes: Iterable[str]) -> str:
    lines = text.split("\n")
    for new in map(as_line, lacking_in(text, includes)):
        there = [at for at, line in enumerate(lines) if _LINE.match(line)]
        if _is_own_header(lines, there):
            del there[0]
        alike = [at for at in there if _group(lines[at]) == _group(new)]
        if alike:
            alike = [at for count, at in enumerate(alike) if not count or at - alike[count - 1] < 3]
            lines.insert(next((at for at in alike if lines[at] > new), alike[-1] + 1), new)
        else:
            at = next((at for at in there if _group(lines[at]) > _group(new)), there[-1] + 1)
            is_apart = at in there and _group(lines[at])[0] != _group(new)[0]
            lines[at:at] = [new, ""] if is_apart else [new]
    return "\n".join(lines)


def in_order(includes: Iterable[str]) -> str:
    """All of a new file's."""
    lines = sorted({*map(as_line, includes)}, key=lambda line: (_group(line), line))
    blocks = ([line for line in lines if _group(line)[0] == n] for n in range(len(_BLOCKS)))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _group(line: str) -> tuple[int, bool, str]:
    """Its block, and the project that it is of, where those with angle brackets come first."""
    block = next(n for n, pattern in enumerate(_BLOCKS) if re.match(pattern, line))
    project = re.match(r'(?:#include ["<]|from )(\w+)[/.]', line) if block == 2 else None
    return block, "<" not in line, project[1] if project else ""


def _is_own_header(lines: list[str], there: list[int]) -> bool:
    return len(there) > 1 and '"' in lines[there[0]] and not lines[there[0] + 1]
