"""Unified diffs against TensorFlow's tree."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import chardet

from harness.errors import BadInputError
from harness.host import CommandError, run
from harness.patches.litert import for_tensorflow

MAX_PATCH_SIZE = 16 << 20
# Any other bytes pass through unchanged, to match a source file that has them.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le")
_COLOUR = r"\x1b\[[0-9;]*m"
_SPACES_OR_DATE = r"(?: +| +\d{4}-\d\d-\d\d .*)?\n"
_FILE_NAMES = re.compile(
    rf"^(--- .*?){_SPACES_OR_DATE}(\+\+\+ .*?){_SPACES_OR_DATE}(?=@@ )", re.MULTILINE
)


@dataclass(frozen=True)
class Patch:
    name: str
    text: str
    partly: bool = False
    """Whether hunks that do not apply are left out, in place of refusing it."""

    @classmethod
    def read(cls, path: Path, partly: bool = False) -> "Patch":
        try:
            if path.stat().st_size > MAX_PATCH_SIZE:
                raise BadInputError(f"the patch {path} is over {MAX_PATCH_SIZE >> 20} MiB")
            data = path.read_bytes()
            found = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
            text = data.decode(found["encoding"] or "utf-8", "surrogateescape")
        except UnicodeDecodeError as error:
            raise BadInputError(f"the patch {path} is not text: {error}") from error
        except OSError as error:
            raise BadInputError(f"cannot read the patch {path}: {error.strerror}") from error
        return cls(path.name, for_tensorflow(_as_git_writes_it(text)), partly)

    @property
    def content(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def _as_git_writes_it(text: str) -> str:
    """Undo what terminals, editors and other programs do to a diff."""
    text = re.sub(r"\r+\n", "\n", text).removesuffix("\n") + "\n"
    if re.search(rf"^{_COLOUR}@@ ", text, re.MULTILINE):
        text = re.sub(_COLOUR, "", text)
    text = re.sub(r"^(diff --git .*?)[ \t]+$", r"\1", text, flags=re.MULTILINE)
    return _FILE_NAMES.sub(r"\1\n\2\n", text)


def git_apply(patch: Patch, folder: Path, *options: str) -> str:
    # Outside any repository, and deaf to the user's own git settings.
    env = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    command = ["git", "apply", "--whitespace=nowarn", *options, "-"]
    if not re.search(r"^@@ .*\n ", patch.text, re.MULTILINE):
        command.insert(2, "--unidiff-zero")
    return run(command, cwd=folder, env=env, stdin=patch.content, doing=f"apply {patch.name}")


def paths_in(patch: Patch, folder: Path) -> tuple[str, list[str]]:
    """The files that a patch touches, and git's option for the prefix that they have."""
    found: dict[str, list[str]] = {}
    for strip in "-p1", "-p0":
        try:
            listing = git_apply(patch, folder, strip, "--numstat", "-z")
        except CommandError as error:
            if found:
                break
            raise BadInputError(
                f"{patch.name} is no unified diff: {error.output.strip()}"
            ) from error
        found[strip] = [
            *dict.fromkeys(row.split("\t", 2)[-1] for row in listing.split("\0") if row)
        ]
        if any(path.startswith(("tensorflow/", "third_party/")) for path in found[strip]):
            return strip, found[strip]
    return "-p1", found["-p1"]


@dataclass(frozen=True)
class Rejection:
    """A file's change that did not apply, or not all of it."""

    reason: str
    hunks: tuple[str, ...] = ()
    """The heads of those left out, where the others were applied."""


class Copies:
    """A folder in which patches are applied to copies of the files that they touch."""

    def __init__(self, folder: Path, original: Callable[[str], Path | None]) -> None:
        self.folder = folder
        self._original = original
        self._fetched: set[str] = set()

    def has(self, path: str) -> bool:
        if path not in self._fetched and is_inside(path):
            self._fetched.add(path)
            if (original := self._original(path)) and original.is_file():
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, self.folder / path)
        return is_inside(path) and (self.folder / path).is_file()

    def apply(self, patch: Patch, strip: str, path: str) -> Rejection | None:
        """Applies the patch's change to one file."""
        for name in path, *renames_in(patch).get(path, ()):
            self.has(name)
        options = [strip, f"--include={path}", *(["--reject"] if patch.partly else [])]
        try:
            git_apply(patch, self.folder, *options)
        except CommandError as error:
            rejected = self.folder / f"{path}.rej"
            text = rejected.read_text(errors="replace") if rejected.exists() else ""
            rejected.unlink(missing_ok=True)
            return Rejection(error.output.strip(), tuple(re.findall(r"(?m)^@@ .*? @@", text)))
        return None


def is_inside(path: str) -> bool:
    place = PurePosixPath(path)
    return not place.is_absolute() and ".." not in place.parts


def renames_in(patch: Patch) -> dict[str, list[str]]:
    """For each file that git moved or copied, where from."""
    pairs = re.findall(r"(?m)^(?:rename|copy) from (.*)\n(?:rename|copy) to (.*)$", patch.text)
    return {new: [old] for old, new in pairs}
