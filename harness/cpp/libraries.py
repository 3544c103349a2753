"""The other projects' source that a tree compiles against."""

from dataclasses import dataclass

from harness.cache.store import BuildStep

FOLDER = "libraries"
FOR_TESTS = "testing"
"""Beside it: GoogleTest and Google Benchmark."""
FOR_DELEGATE = "delegate"
"""Beside it too, if the tree's TFLite can have it: XNNPACK, and the two libraries that it needs."""


@dataclass(frozen=True)
class Libraries:
    step: BuildStep
    """Its folder has a `libraries/`, with one folder for each project."""
    includes: tuple[str, ...]
    """Below `libraries/`."""
    link_flags: tuple[str, ...] = ()
    has_protobuf: bool = True
    """If not, the sysroot's protobuf and the toolchain's protoc serve."""
    fits_the_lists: bool = True
    """Whether its trees are laid out as the pinned one is, so that `file_lists` helps."""
