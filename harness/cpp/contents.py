"""What a worker was built from, as it is recorded beside the worker."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.cpp.groups import Group
from harness.cpp.linking import Linked, files_by_object
from harness.cpp.sources import GENERATED, TREE_INCLUDES

_FILE = "contents.json"


@dataclass(frozen=True)
class Contents:
    roots: list[str]
    linked: list[str]
    groups: list[list[str]]
    files_read: list[str]
    unbuilt: dict[str, str]
    """The ops or tests that were asked for and cannot be built, each with the reason."""

    @classmethod
    def of(cls, folder: Path) -> "Contents":
        return cls(**json.loads((folder / _FILE).read_bytes()))

    def depends_on(self, path: str) -> bool:
        """Whether a file of the tree was read, or for a proto, the code made from it."""
        if not path.endswith(".proto"):
            return path in self.files_read
        inside = path.removeprefix(max(filter(path.startswith, TREE_INCLUDES), key=len))
        return f"{GENERATED}{inside.removesuffix('.proto')}.pb.h" in self.files_read

    def groups_without(self, changed: Collection[str]) -> list[Group]:
        """A changed file is compiled alone, so that the next change to it compiles no other."""
        return [tuple(name for name in group if name not in changed) for group in self.groups]


def record(folder: Path, linked: Linked) -> None:
    read = sorted(set().union(*{made.files_read for made in linked.files.values()}))
    groups = [[*files] for files in files_by_object(linked.files).values() if files[1:]]
    contents = Contents(linked.roots, [*linked.files], groups, read, {**linked.unbuilt})
    (folder / _FILE).write_text(json.dumps(vars(contents)))
