"""Chooses where each worker runs."""

from typing import Protocol

from harness.environments.cache import Cache
from harness.environments.programs import Program
from harness.environments.toolchain import QEMU
from harness.errors import SetupError
from harness.protocol.channel import Channel
from harness.runners.process import NativeRunner, QemuRunner
from harness.values.architectures import AMD64, Architecture


class Runner(Protocol):
    name: str

    def start(self, program: Program) -> Channel: ...

    def describe(self, program: Program) -> dict[str, str]: ...


def choose_runner(cache: Cache, wanted: str, architecture: Architecture) -> Runner:
    """`wanted` is the value of --xarch-runner."""
    if architecture == AMD64:
        return NativeRunner()
    if wanted != QemuRunner.name:
        from harness.runners.containers import DockerRunner, connect

        try:
            engine = connect()
        except SetupError:
            if wanted == DockerRunner.name:
                raise
        else:
            return DockerRunner(cache, cache.get(QEMU), engine)
    return QemuRunner(cache.get(QEMU))
