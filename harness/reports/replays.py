"""A replay file: one cell, its cases as plain bits, and the build on which they failed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.cache.store import digest_of
from harness.cpp.trees import RELEASE_2_14
from harness.errors import BadInputError
from harness.patches.diffs import Patch
from harness.reports.storage import read_document
from harness.settings import Settings
from harness.values.cases import Case, case_from_json, case_to_json
from harness.values.cells import Cell

FORMAT = 1
FILE_NAME = re.compile(r".+-[0-9a-f]{6}\.json")


@dataclass(frozen=True, kw_only=True)
class Replay:
    format: Literal[1] = 1
    cell: Cell
    cases: tuple[Any, ...]
    tf_version: str
    cc: str = RELEASE_2_14
    """The C++ tree. A file that names none is from when there was only this one."""
    patches: tuple[Patch, ...] = ()
    subject: str | None = None
    finding: str | None = None

    @classmethod
    def of(
        cls,
        cell: Cell,
        cases: Sequence[Case],
        settings: Settings,
        version: str,
        cc: str,
        finding: str | None,
    ) -> "Replay":
        return cls(
            cell=cell,
            cases=tuple(map(case_to_json, cases)),
            tf_version=version,
            cc=cc,
            patches=settings.patches,
            subject=settings.subject,
            finding=finding,
        )

    @classmethod
    def read(cls, path: Path) -> "Replay":
        replay = read_document(path, cls, FORMAT)
        try:
            replay.decoded_cases()
        except (ValueError, RecursionError) as error:
            raise BadInputError(f"{path} is damaged: {error}") from error
        return replay

    def decoded_cases(self) -> list[Case]:
        return [case_from_json(case) for case in self.cases]


def file_name(cell_id: str) -> str:
    """Safe in a shell, in a URL and on any file system, and different for every cell."""
    return (
        f"{re.sub(r'[^A-Za-z0-9_.]+', '-', cell_id).strip('-')[:150]}-{digest_of(cell_id)[:6]}.json"
    )
