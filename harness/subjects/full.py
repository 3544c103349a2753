"""The `full` subject: `import tensorflow`."""

import os
from collections.abc import Mapping

from harness.cache.store import BuildStep
from harness.protocol import messages
from harness.protocol.programs import READ_WORKER, Program
from harness.subjects.wheel_subject import PYTHON_OPERATIONS, WheelSubject
from harness.values.architectures import AMD64, Architecture
from harness.values.endpoints import Endpoint
from harness.wheels.wheel import python_with, wheel


class Full(WheelSubject):
    name = "full"
    about = "the wheel with its native runtime"
    stands_in_for = "tracing and checkpointing, when it saves a graph that the host built"
    architecture = AMD64
    operations = (
        *PYTHON_OPERATIONS,
        messages.SaveVariables,
        messages.RunGraph,
        messages.WriteProto,
        messages.ReadProto,
        messages.WriteRecords,
        messages.ReadRecords,
        messages.WriteSnapshot,
        messages.ReadSnapshot,
        messages.WriteCompressed,
        messages.ReadCompressed,
        messages.ListCheckpoint,
        messages.Confine,
        messages.ClearStaged,
        messages.StageFile,
        messages.TakeHeld,
        messages.HoldTfliteWords,
        messages.RunStaged,
        messages.ExportKeras,
        messages.OpenTflite,
        messages.RunTflite,
    )

    def build_step(self, architecture: Architecture) -> BuildStep:
        return wheel(self.wheel.pin())

    def program(self, architecture: Architecture, patched: Mapping[str, bytes]) -> Program:
        env = {key: os.environ[key] for key in ("LD_LIBRARY_PATH", "PATH") if key in os.environ}
        env |= {"TF_CPP_MIN_LOG_LEVEL": "2", "LANG": "C.UTF-8"}
        command = (*python_with(self.wheel.site()), READ_WORKER)
        return self.with_worker(Program(self.name, architecture, command, env=env), patched)


REFERENCE = Full.name
"""The subject whose answers others are held to, and which a user's own build takes the place of."""
REFERENCE_ENDPOINT = Endpoint.of(REFERENCE, AMD64)
