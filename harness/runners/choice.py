"""Chooses where each worker runs."""

import os
from typing import Protocol

from harness.cache.store import Cache
from harness.debian.toolchain import QEMU
from harness.errors import SetupError
from harness.host import checked_host
from harness.progress import progress
from harness.protocol.channel import Channel
from harness.protocol.programs import Program
from harness.runners.process import NativeRunner, QemuRunner
from harness.values.architectures import AMD64, Architecture


class Runner(Protocol):
    name: str

    def prepare(self, program: Program) -> None:
        """Do now what would make its first start slow."""

    def forget(self, program: Program) -> None:
        """Remove what `prepare` made."""

    def start(self, program: Program) -> Channel: ...

    def describe(self, program: Program) -> dict[str, str]: ...


def choose_runner(cache: Cache, wanted: str, architecture: Architecture) -> Runner:
    """`wanted` is the value of --xarch-runner."""
    checked_host()
    if architecture == AMD64:
        return NativeRunner()
    if wanted != QemuRunner.name:
        from harness.runners.containers import DockerRunner, connect

        engine = None
        try:
            engine = connect()
            return DockerRunner(cache, engine)
        except SetupError as error:
            if wanted == DockerRunner.name:
                raise
            if engine or os.environ.get("DOCKER_HOST"):  # To have no engine is no news.
                progress.info("using the qemu runner: %s", error)
    return QemuRunner(cache.get(QEMU))
