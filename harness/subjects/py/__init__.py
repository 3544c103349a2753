"""The `py` subject: a wheel's own Python, without its native modules."""

from collections.abc import Mapping

from harness.cache.store import BuildStep
from harness.protocol.programs import Program
from harness.subjects.py import recipe
from harness.subjects.wheel_subject import PYTHON_OPERATIONS, WheelSubject
from harness.values.architectures import Architecture


class Py(WheelSubject):
    name = "py"
    about = "a wheel's Python modules alone, which run no kernel"
    stands_in_for = "every native module, tracing, checkpointing and the import of a graph"
    operations = PYTHON_OPERATIONS

    def build_step(self, architecture: Architecture) -> BuildStep:
        return recipe.python_root(architecture, self.wheel.pin())

    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        root = self.cache.get(self.build_step(architecture))
        return self.with_worker(recipe.program(root, architecture, self.version()), patched)
