"""Unified diffs against TensorFlow's tree, and which subject takes which file."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from harness.environments import cc, cc_source
from harness.environments.architectures import S390X
from harness.environments.cache import Cache
from harness.environments.commands import CommandError, run
from harness.environments.wheels import wheel
from harness.errors import BadInputError

MAX_PATCH_SIZE = 16 << 20
_CC_SUFFIXES = (".cc", ".h")


@dataclass(frozen=True)
class Patch:
    name: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "Patch":
        try:
            if path.stat().st_size > MAX_PATCH_SIZE:
                raise BadInputError(f"the patch {path} is over {MAX_PATCH_SIZE >> 20} MiB")
            # Text mode reads CRLF as LF. git needs the last line to end, which editors undo.
            text = path.read_text("utf-8-sig", "surrogateescape")
        except OSError as error:
            raise BadInputError(f"cannot read the patch {path}: {error.strerror}") from error
        return cls(path.name, text if text.endswith("\n") else text + "\n")

    @property
    def content(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class PatchedFiles:
    """New contents by path, and for each patch what became of each of its files."""

    python: Mapping[str, bytes] = field(default_factory=dict)
    cc: Mapping[str, bytes] = field(default_factory=dict)
    taken_by: Sequence[Mapping[str, tuple[str, ...]]] = ()
    """Such as `{"tensorflow/x.py": ["full 2.22.0", "py 2.22.0"], "tensorflow/BUILD": []}`."""


def pristine_tree(cache: Cache, subject: str, version: str) -> Path:
    """The folder that holds a subject's `tensorflow/`. `version` is that of the wheel."""
    if subject == "cc":
        return cache.get(cc_source.tensorflow_source())
    return cache.get(wheel(version)) / "site"


def apply_patches(cache: Cache, patches: Sequence[Patch], version: str) -> PatchedFiles:
    """Apply the patches in order to copies of the files that they touch."""
    taken_by = []
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch)
        for patch in patches:
            strip, paths = _paths_in(patch, copies)
            takers = {path: _copy_original(cache, version, path, copies) for path in paths}
            if not any(takers.values()):
                raise BadInputError(
                    f"{patch.name} touches nothing that we build: {', '.join(paths)}. `cc` is "
                    f"TensorFlow {cc_source.VERSION}, and `py` and `full` are {version}; "
                    "`tf-crossarch source cc|py` shows their trees."
                )
            _apply(patch, strip, {path: who for path, who in takers.items() if who}, copies)
            taken_by.append({path: tuple(who) for path, who in takers.items()})
        changed = {
            str(path.relative_to(copies)): path.read_bytes()
            for path in sorted(copies.rglob("*"))
            if path.is_file()
        }
    python = {path: text for path, text in changed.items() if path.endswith(".py")}
    for path, text in python.items():
        try:
            compile(text, path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise BadInputError(f"the patch does not compile: {path}: {error}") from error
    return PatchedFiles(python, {p: t for p, t in changed.items() if p not in python}, taken_by)


def _git_apply(patch: Patch, folder: Path, *options: str) -> str:
    # Outside any repository, and deaf to the user's own git settings.
    env = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    command = ["git", "apply", "--whitespace=nowarn", *options, "-"]
    return run(command, cwd=folder, env=env, stdin=patch.content, doing=f"apply {patch.name}")


def _paths_in(patch: Patch, folder: Path) -> tuple[str, list[str]]:
    """The files that a patch touches, and git's option for the prefix that they have."""
    found: dict[str, list[str]] = {}
    for strip in "-p1", "-p0":
        try:
            listing = _git_apply(patch, folder, strip, "--numstat", "-z")
        except CommandError as error:
            if found:
                break
            raise BadInputError(
                f"{patch.name} is no unified diff: {error.output.strip()}"
            ) from error
        found[strip] = [
            *dict.fromkeys(row.split("\t", 2)[-1] for row in listing.split("\0") if row)
        ]
        if any(path.startswith("tensorflow/") for path in found[strip]):
            return strip, found[strip]
    return "-p1", found["-p1"]


def _copy_original(cache: Cache, version: str, path: str, copies: Path) -> list[str]:
    """Copy a file from the subject that has it, and name the subjects that run it."""
    parts = PurePosixPath(path).parts
    if parts[0] != "tensorflow" or ".." in parts or path.endswith(("_test.py", "_test.cc")):
        return []
    if path.endswith(".py"):
        original = pristine_tree(cache, "py", version) / path
        takers = [f"full {version}", f"py {version}"]
    elif path.endswith(_CC_SUFFIXES):
        original = pristine_tree(cache, "cc", version) / path
        takers = [f"cc {cc_source.VERSION}"]
        built_from = json.loads((cache.get(cc.stock_worker(S390X)) / cc.BUILT_FROM).read_bytes())
        if original.exists() and path not in built_from:
            return []
    elif path.endswith(".proto"):
        raise BadInputError(f"{path} cannot be patched: the wheel's native code is not rebuilt")
    else:
        return []
    if not original.parent.is_dir():
        return []
    if original.exists() and not (copies / path).exists():
        (copies / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, copies / path)
    return takers


def _apply(patch: Patch, strip: str, takers: Mapping[str, list[str]], copies: Path) -> None:
    try:
        _git_apply(patch, copies, strip, *(f"--include={path}" for path in takers))
    except CommandError as error:
        subjects = sorted({subject for subjects in takers.values() for subject in subjects})
        raise BadInputError(
            f"{patch.name} does not apply to {', '.join(subjects)}:\n{error.output.strip()}\n"
            "`tf-crossarch source cc|py` shows the trees to make it against."
        ) from error
    if removed := [path for path in takers if not (copies / path).exists()]:
        raise BadInputError(f"{patch.name} removes {', '.join(removed)}, which a subject needs")
