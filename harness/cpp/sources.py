"""Every file that a build can read, under a name that does not depend on where it lies.

A tree's files are named from its root, as a patch names them. Ours begin `worker/`, other
projects' `libraries/`, and what protoc writes `generated/`.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.bundled import PACKAGE

WORKER_SOURCE = PACKAGE / "workers" / "cc"
WORKER, LIBRARIES, GENERATED, TREE = "worker/", "libraries/", "generated/", ""
SHIMS = f"{WORKER}shims/"
TREE_FOLDERS = ("tensorflow", "third_party/xla")
TREE_INCLUDES = ("", "third_party/xla/", "third_party/xla/third_party/tsl/")
_SUFFIXES = (".c", ".cc", ".h", ".inc", ".proto")
_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_NOT_FOR_US = re.compile(
    r"_test|test_|/test(s|ing|data)?/|testlib|testutil|unittest|benchmark|_fuzz|/fuzz|/mock_|_main\."
    r"|gpu|\.cu\.|cuda|rocm|sycl|mkl|onednn|(?<!ou)tpu|/mlir_generated/|/risc/"
    r"|/windows/|_win(32)?\.|android|/python/|/examples/|/libraries/eigen/"
)


def worker_files(pattern: str) -> dict[str, bytes]:
    paths = sorted(WORKER_SOURCE.glob(pattern))
    return {f"{WORKER}{path.relative_to(WORKER_SOURCE)}": path.read_bytes() for path in paths}


def files_below(root: Path, folder: str) -> Iterator[str]:
    """The source files there, named from `root`, in a fixed order."""
    for place, folders, files in os.walk(root / folder):
        folders.sort()
        prefix = f"{os.path.relpath(place, root)}/".removeprefix("./")
        yield from (prefix + file for file in sorted(files) if file.endswith(_SUFFIXES))


def is_tree_source(path: str) -> bool:
    return path.startswith(tuple(f"{top}/" for top in TREE_FOLDERS)) and path.endswith(_SUFFIXES)


def is_for_us(name: str) -> bool:
    """False for tests, and for code that is meant for other hardware or systems."""
    return not _NOT_FOR_US.search(f"/{name}")


class Sources:
    """What it reads it remembers, so it serves one build."""

    def __init__(self, places: Mapping[str, Sequence[Path]], includes: Sequence[str]) -> None:
        """`places` has the folders for each beginning of a name. A file in one hides the next's."""
        self._places = {WORKER: [WORKER_SOURCE], **places}
        self.includes = (SHIMS, *includes)
        self.path = functools.cache(self._path)
        self.text = functools.cache(self._text)
        self.digest = functools.cache(self._digest)
        self.name_of = functools.cache(self._name_of)

    def adding(self, prefix: str, folders: Sequence[Path], includes: Sequence[str]) -> "Sources":
        return Sources({**self._places, prefix: folders}, (*self.includes[1:], *includes))

    @property
    def folders(self) -> list[tuple[Path, str]]:
        """Each folder with the beginning of its files' names, inner folders first."""
        pairs = [(folder, prefix) for prefix, folders in self._places.items() for folder in folders]
        return sorted(pairs, key=lambda pair: -len(pair[0].parts))

    @property
    def include_folders(self) -> list[Path]:
        return [path for include in self.includes for path in self._choices(include)]

    @functools.cached_property
    def names(self) -> list[str]:
        """All source files but ours."""
        found = {
            prefix + name
            for folder, prefix in self.folders
            if prefix != WORKER
            for top in (TREE_FOLDERS if prefix == TREE else [""])
            for name in files_below(folder, top)
        }
        return sorted(found)

    @functools.cached_property
    def compilable(self) -> list[str]:
        return [name for name in self.names if name.endswith((".c", ".cc")) and is_for_us(name)]

    def included_as(self, name: str) -> str:
        """How an `#include` or a proto's `import` spells the file."""
        return name.removeprefix(max(filter(name.startswith, self.includes), key=len, default=""))

    def included_by(self, spelling: str) -> str | None:
        """The file that an `#include` of this finds."""
        return next((at + spelling for at in self.includes if self.path(at + spelling)), None)

    def _choices(self, name: str) -> list[Path]:
        prefix = max(filter(name.startswith, self._places), key=len, default=None)
        return [] if prefix is None else [at / name[len(prefix) :] for at in self._places[prefix]]

    def _path(self, name: str) -> Path | None:
        return next((path for path in self._choices(name) if path.is_file()), None)

    def _text(self, name: str) -> str:
        """Without whole-line comments, and empty if there is no such file."""
        path = self.path(name)
        return _COMMENT.sub("", path.read_text("latin-1")) if path else ""

    def _digest(self, name: str) -> str:
        """Changes with the file, and with any shim that would be included in its place."""
        paths = (self.path(name), self.path(SHIMS + self.included_as(name)))
        digests = (hashlib.sha256(path.read_bytes()).hexdigest() if path else "" for path in paths)
        return ":".join(digests)

    def _name_of(self, path: str) -> str | None:
        path = os.path.normpath(path)
        for folder, prefix in self.folders:
            if path.startswith(f"{folder}/"):
                return prefix + path.removeprefix(f"{folder}/")
        return None
