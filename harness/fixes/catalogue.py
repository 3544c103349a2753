"""Reads `commits/`, where each file describes one commit without holding TensorFlow's code.

They are applied in the order of their names. Paths are below `tensorflow/`.
"""

import re
import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from harness.patches.edit_rules import Edit
from harness.subjects.lite.recipe import is_lites

_FOLDER = Path(__file__).parent
_FOR_AN_OP = (
    "tensorflow/core/framework/fake_input.h",
    "tensorflow/core/framework/node_def_builder.h",
    "tensorflow/core/framework/tensor_testutil.h",
    "tensorflow/core/kernels/ops_testutil.h",
    "tensorflow/core/lib/core/status_test_util.h",
)
_DEPS_FOR_AN_OP = (":ops_testutil", "//tensorflow/core:framework", "//tensorflow/core:testlib")


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Rule(_Entry):
    """It has one of three regular expressions, whose first match it takes, or `every` one."""

    above: str = ""
    below: str = ""
    """For these two, `put` is whole lines, and goes beside the line that matches."""
    replace: str = ""
    """For this one, `put` may refer to its groups."""
    after: str = ""
    """Where the search begins."""
    every: bool = False
    put: str
    """C++ needs no layout, which clang-format gives it."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if sum(map(bool, (self.above, self.below, self.replace))) != 1:
            raise ValueError("an edit takes one of above, below and replace")
        return self

    def as_edit(self, file: str) -> Edit:
        if self.replace:
            return Edit(file, self.replace, self.put, self.after, every=self.every)
        lines = self.put.replace("\\", r"\\").removesuffix("\n") + "\n"
        put = rf"{lines}\g<0>" if self.above else rf"\g<0>{lines}"
        return Edit(file, rf"^.*(?:{self.above or self.below}).*\n", put, self.after, self.every)


class Touched(_Entry):
    path: str
    includes: tuple[str, ...] = ()
    """The headers or the lines of import that the new code needs. Those lacking are added."""
    deps: tuple[str, ...] = ()
    """Likewise for its rule in BUILD."""

    @field_validator("path")
    @classmethod
    def _from_the_root(cls, path: str) -> str:
        return f"tensorflow/{path}"

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py")

    @property
    def all_includes(self) -> tuple[str, ...]:
        return self.includes

    @property
    def all_deps(self) -> tuple[str, ...]:
        return self.deps


class EditedFile(Touched):
    edits: tuple[Rule, ...]
    done_if: str = ""
    """A regular expression that matches once upstream has mended the fault in its own way."""


class RegressionTest(Touched):
    code: str
    """It needs nothing from the rest of its file, so that it can stand alone as a reproducer."""
    namespace: str = ""
    is_of_an_op: bool = False
    """Whether it uses OpsTestBase, whose headers and dependencies then come with it."""
    fails_on_amd64: bool = False
    fails_to_compile: bool = False
    needs_native_code: bool = False
    """For Python: then no subject can run it on s390x."""

    @property
    def cases(self) -> list[str]:
        """Of C++, as GoogleTest names them."""
        return [".".join(each) for each in re.findall(r"TEST(?:_F)?\((\w+), (\w+)\)", self.code)]

    @property
    def all_includes(self) -> tuple[str, ...]:
        if self.is_python:
            return *self.includes, "from tensorflow.python.platform import test"
        runner = "<gtest/gtest.h>" if is_lites(self.path) else "tensorflow/core/platform/test.h"
        return *self.includes, runner, *_FOR_AN_OP * self.is_of_an_op

    @property
    def all_deps(self) -> tuple[str, ...]:
        return *self.deps, *_DEPS_FOR_AN_OP * self.is_of_an_op


class Commit(_Entry):
    subject: str
    mends: tuple[str, ...]
    """Ids in the ledger."""
    needs: tuple[str, ...] = ()
    """Those whose commits must come before it."""
    why: str
    """The symptom and the cause."""
    stored: str
    """What becomes of the files that stock s390x builds have already written."""
    changes_stored: bool = False
    """Whether it changes stored bytes or hashes, which its message then says first."""
    files: tuple[EditedFile, ...]
    tests: tuple[RegressionTest, ...]

    @property
    def repository(self) -> str:
        return "litert" if all(is_lites(file.path) for file in self.files) else "tensorflow"

    @property
    def with_those_needed(self) -> list["Commit"]:
        """In the series' order."""
        needed = {each for name in self.needs for each in FIXES[name].with_those_needed}
        return [commit for commit in COMMITS if commit == self or commit in needed]


COMMITS = [Commit(**tomllib.loads(f.read_text())) for f in sorted(_FOLDER.glob("commits/*.toml"))]
FIXES = {name: commit for commit in COMMITS for name in commit.mends}
NO_FIX: dict[str, str] = {
    name: " ".join(reason.split())
    for name, reason in tomllib.loads((_FOLDER / "no_fix.toml").read_text()).items()
}
