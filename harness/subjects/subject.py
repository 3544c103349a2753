"""What a subject says of itself. Defining a subclass with a `name` is all that adds one."""

import functools
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import ClassVar

from harness.cache.store import BuildStep, Cache
from harness.cpp.sources import TREE_FOLDERS
from harness.cpp.trees import Tree
from harness.cpp.upstream.files import is_test_file
from harness.errors import BadInputError
from harness.probes.changes import ChangedCode, Probes
from harness.probes.places import PlacesInFile
from harness.protocol.messages import AnyRequest
from harness.protocol.programs import KernelWorker, Ops, Program
from harness.settings import Settings
from harness.values.architectures import S390X, Architecture
from harness.values.endpoints import Endpoint
from harness.wheels.wheel import Wheel

_TEST = re.compile(r"_test\b|/test(s|ing|data)?/|(/|_)test_")
SUBJECTS: dict[str, type["Subject"]] = {}


class Subject(ABC):
    """A part of TensorFlow that can be built and asked to do things."""

    name: ClassVar[str]
    about: ClassVar[str]
    """What it is, for the reader of a report."""
    stands_in_for: ClassVar[str] = ""
    """What of TensorFlow is replaced by our own code in it."""
    operations: ClassVar[Collection[type[AnyRequest]]]
    architecture: ClassVar[Architecture] = S390X
    """Where scenarios run it. Its control is on amd64."""
    made_from: ClassVar[str] = "versions"
    optional_parts: ClassVar[Collection[str]] = ()
    """What scenarios ask for as they do for an op, since a tree may be unable to build it."""
    owner_of_ops: ClassVar[str] = ""
    """If it has `ops`: whose they are, for the reader of a report."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            return
        if not re.fullmatch(r"[a-z][a-z0-9_]*", cls.name):
            raise BadInputError(f"a subject's name is one lower-case word, unlike {cls.name!r}")
        # A file of scenarios may be imported twice, and its subject with it.
        if SUBJECTS.setdefault(cls.name, cls).__qualname__ != cls.__qualname__:
            raise BadInputError(f"two subjects are named {cls.name}")

    def __init__(
        self, settings: Settings, cache: Cache, wheel: Wheel, tree: Callable[[], Tree]
    ) -> None:
        self.settings = settings
        self.cache = cache
        self.wheel = wheel
        self.tree = tree

    @abstractmethod
    def version(self) -> str:
        """TensorFlow's version number."""

    @abstractmethod
    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        """Build the worker, with these new contents for the files that it took of the patches."""

    @functools.cached_property
    def why_outdated(self) -> str | None:
        """If the run asked for the newest, and there is reason to think that this is not."""
        return None

    def build_step(self, architecture: Architecture) -> BuildStep | None:
        """The last step of the stock build, if there is any building to do."""
        return None

    def source(self) -> Path | None:
        """The folder that holds its pristine `tensorflow/`."""
        return None

    def has_source_for(self, path: str) -> bool:
        """Whether a file of this kind is to be looked for in its source."""
        return False

    def step_to_ask_about(self, path: str) -> BuildStep | None:
        """What must be built before it can tell whether it uses this file."""
        return None

    def takes(self, path: str) -> bool:
        """Whether it would be built with a patch's change to this file."""
        source = self.source() if self.has_source_for(path) else None
        return source is not None and (source / path).parent.is_dir()

    def original(self, path: str) -> bytes:
        """The pristine text of a file, which is empty if there is none."""
        source = self.source()
        return (source / path).read_bytes() if source and (source / path).is_file() else b""

    def probes(self, patched: Mapping[str, bytes]) -> dict[str, Probes]:
        """By file: what its worker should report having run, if the run asks for that."""
        files = patched.items() if self.settings.coverage else ()
        code = ((path, new) for path, new in files if not is_test_file(path))
        probes = {path: ChangedCode(path, self.original(path), new).probes for path, new in code}
        return probes | {
            file.path: file.probes for file in self.watched_files if file.path in patched
        }

    @functools.cached_property
    def watched_files(self) -> list[PlacesInFile]:
        """Those of its source that branch on byte order, if the run asks which branches ran."""
        if not self.settings.places or (source := self.source()) is None:
            return []
        paths = (
            os.path.relpath(f"{folder}/{name}", source)
            for top in TREE_FOLDERS
            for folder, _, names in os.walk(source / top)
            for name in names
        )
        own = sorted(path for path in paths if self.has_source_for(path) and not _TEST.search(path))
        return [file for path in own if (file := PlacesInFile(path, self.original(path))).starts]

    def check_patched(self, patched: Mapping[str, bytes]) -> None:
        """Raise BadInputError if these files do not compile."""
        self.program(self.architecture, patched)

    def why_lacking(self, operation: str) -> str | None:
        """Why this version's worker is without one of `operations`, if it has a right to be."""
        return None

    def kernel_work(self, architecture: Architecture, ops: Ops) -> dict[str, float]:
        """The title and the CPU time of building these kernels, if it has to."""
        return {}

    def worker_with(
        self,
        architecture: Architecture,
        ops: Ops,
        patched: Mapping[str, bytes],
        is_optimised: bool = False,
    ) -> KernelWorker:
        """A worker that can run these ops, in a user's model or in a sweep."""
        return KernelWorker(self.program(architecture, patched), {})

    def ops(self) -> Collection[str]:
        """Those that it builds kernels for on demand."""
        return ()

    def ops_in(self, path: str) -> Collection[str]:
        """Those whose kernels a change to this file affects."""
        return ()

    def tests_of(self, path: str) -> Collection[str]:
        """TensorFlow's own test files that a change to this file bears on."""
        return ()

    def is_built_on_demand(self, path: str) -> bool:
        """Whether only the kernels or tests that are asked for can hold this file's code."""
        return False

    def costly_dtypes(self, op: str) -> Collection[str]:
        """Those that each add to the time that the op's kernel takes to build."""
        return ()

    def ops_lacking(self, ops: Collection[str]) -> dict[str, str]:
        """Those that it is known not to have before anything is built, each with the reason."""
        return {}


def subject_named(name: str) -> type[Subject]:
    if name not in SUBJECTS:
        raise BadInputError(f"there is no subject {name}, only {', '.join(sorted(SUBJECTS))}")
    return SUBJECTS[name]


def stock_endpoints() -> list[Endpoint]:
    """Those that scenarios pair up, the little-endian first."""
    endpoints = (Endpoint.of(name, subject.architecture) for name, subject in SUBJECTS.items())
    return sorted(endpoints, key=lambda endpoint: (endpoint.is_big_endian, endpoint))


def with_controls(endpoints: Collection[Endpoint]) -> list[Endpoint]:
    return list(dict.fromkeys([*endpoints, *(endpoint.control for endpoint in endpoints)]))


def endpoint_among(endpoints: Collection[Endpoint], name: str) -> Endpoint:
    if name not in endpoints:
        raise BadInputError(f"there is no endpoint {name}, only {', '.join(endpoints)}")
    return Endpoint(name)


def sources_of_subjects() -> dict[str, str]:
    return {name: subject.made_from for name, subject in SUBJECTS.items()}
