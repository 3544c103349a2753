"""What the subjects that run a wheel's Python have in common."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.errors import BadInputError
from harness.protocol import messages
from harness.protocol.programs import Program, python_worker_text
from harness.subjects.subject import Subject
from harness.wheels.releases import package_of, why_outdated

PYTHON_OPERATIONS = (
    messages.SwappableDtypes,
    messages.SaveModel,
    messages.SaveWithBuilder,
    messages.MakeTensorProtos,
    messages.SaveConstants,
    messages.LoadSavedModel,
    messages.LoadGraph,
    messages.EditSavedModel,
    messages.WriteGraph,
    messages.ReadMetaGraph,
    messages.WriteTflite,
    messages.ReadTflite,
    messages.RunReproducer,
    messages.RunPythonTest,
)


class WheelSubject(Subject):
    made_from = "wheels"

    def version(self) -> str:
        return self.wheel.version()

    @functools.cached_property
    def why_outdated(self) -> str | None:
        return why_outdated(self.cache, self.settings.tf_version, self.wheel.pin())

    def source(self) -> Path:
        return self.wheel.site()

    def has_source_for(self, path: str) -> bool:
        return path.startswith("tensorflow/") and path.endswith(".py")

    def check_patched(self, patched: Mapping[str, bytes]) -> None:
        for path, text in patched.items():
            try:
                compile(text, path, "exec", dont_inherit=True)
            except (SyntaxError, ValueError) as error:
                raise BadInputError(f"the patch does not compile: {path}: {error}") from error

    def with_worker(self, python: Program, patched: Mapping[str, bytes]) -> Program:
        """`python` is an interpreter that waits for the worker's text."""
        opening = python_worker_text(self.name, patched, self.probes(patched))
        build = {"wheel": f"{package_of(self.wheel.pin())} {self.version()}"}
        return replace(python, opening=opening, build=build)
