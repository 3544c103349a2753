"""Puts probes into LLVM's text of a compiled file. `serving/probes.cc` receives the calls."""

import os
import re
from collections.abc import Iterator, Mapping

from harness.probes.changes import Probes

# Before any optimisation, which would move instructions out of their branches.
TO_TEXT = ("-gline-tables-only", "-Xclang", "-disable-llvm-passes")
_INSTRUCTION = re.compile(r"^  [^ \]\n].*(?:\n(?:   |  \]).*)*", re.MULTILINE)
_MUST_LEAD_ITS_BLOCK = re.compile(r"  \S+ = (phi|landingpad) ")
_PLACE = re.compile(r", !dbg !(\d+)")
_LOCATION = re.compile(
    r"^!(\d+) = (?:distinct )?!DILocation\(line: (\d+), column: (\d+), scope: !(\d+)", re.MULTILINE
)
_SCOPE = re.compile(r"^!(\d+) = (?:distinct )?!DI(?:Subprogram|Lexical).*? file: !(\d+)", re.M)
_FILE = re.compile(r'^!(\d+) = !DIFile\(filename: "(.*?)"', re.MULTILINE)


def with_probes(text: str, probes: Mapping[str, Probes]) -> str:
    """`probes` is by file, named as the text names them."""
    met_at = dict(_probes_by_location(text, probes))
    names = sorted({name for each in met_at.values() for name in each})
    numbers = {name: number for number, name in enumerate(names)}

    def probed(instruction: re.Match[str]) -> str:
        place = _PLACE.search(instruction[0])
        if not place or _MUST_LEAD_ITS_BLOCK.match(instruction[0]):
            return instruction[0]
        met = met_at.get(place[1], ())
        calls = (f"  call void @xarch_ran(ptr @xarch.{numbers[name]})\n" for name in met)
        return "".join(calls) + instruction[0]

    # LLVM drops line tables of a version that it does not know. With them, the linker would name
    # sources in place of objects.
    text = text.replace('"Debug Info Version", i32 3', '"Debug Info Version", i32 0')
    lines = [_INSTRUCTION.sub(probed, text), "declare void @xarch_ran(ptr) nounwind"]
    for name, number in numbers.items():
        data = b"\0%s\0" % os.fsencode(name)  # The first byte is set once it has been met.
        escaped = "".join(f"\\{byte:02X}" for byte in data)
        lines.append(f'@xarch.{number} = private global [{len(data)} x i8] c"{escaped}"')
    return "\n".join([*lines, ""])


def _probes_by_location(text: str, probes: Mapping[str, Probes]) -> Iterator[tuple[str, list[str]]]:
    files = {number: os.path.normpath(name) for number, name in _FILE.findall(text)}
    in_scope = {scope: probes.get(files[file], {}) for scope, file in _SCOPE.findall(text)}
    for number, line, column, scope in _LOCATION.findall(text):
        point, candidates = (int(line), int(column)), in_scope.get(scope, {}).items()
        if met := [name for name, spans in candidates if any(a <= point <= b for a, b in spans)]:
            yield number, met
