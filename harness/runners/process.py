"""A worker as a child process: under QEMU, natively, or through a command of the user's."""

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness.errors import SetupError
from harness.host import dying_with_us
from harness.protocol.channel import LogTail
from harness.protocol.programs import Program
from harness.values.endpoints import CONFINEMENT
from harness.workers.python.confinement import means, rules_for

_SECONDS_TO_END = 5
# A child is told of its parent *thread's* death, so every worker starts from this one.
_PARENT = ThreadPoolExecutor(1, "worker-parent")


class ProcessChannel:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], confined_to: Sequence[Path] = ()
    ) -> None:
        """With `confined_to`, it may read only those folders, and write only its temporary one."""
        self._log = LogTail()
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="tf-crossarch-")
            rules = rules_for(confined_to, self._scratch.name) if confined_to else None
            self._process = _PARENT.submit(
                lambda: subprocess.Popen(
                    [*dying_with_us(), *command],
                    # With no HOME, Keras would write its settings into the user's own.
                    env={"HOME": self._scratch.name, **env, "TMPDIR": self._scratch.name},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    process_group=0,
                    preexec_fn=rules.restrict if rules else None,  # noqa: PLW1509 - it takes no lock
                )
            ).result()
        except OSError as error:
            raise SetupError(f"cannot start {command[0]}: {error}") from error
        with contextlib.suppress(ProcessLookupError, PermissionError):
            resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._errors = self._process.stdin, self._process.stderr
        self._output = self._process.stdout
        self._drain = threading.Thread(target=self._keep_log, daemon=True)
        self._drain.start()

    def _keep_log(self) -> None:
        with self._errors:
            while data := os.read(self._errors.fileno(), 1 << 16):
                self._log.add(data)

    def write(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def read(self, size: int, /) -> bytes:
        return self._output.read(size)

    def ending(self) -> tuple[int | None, str]:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._drain.join(1)
        return self._process.returncode, str(self._log)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in self._input, self._output:
            with contextlib.suppress(OSError):
                stream.close()
        self._scratch.cleanup()


class NativeRunner:
    """For the amd64 endpoints."""

    name = "native"

    def prepare(self, program: Program) -> None:
        """Its files serve where they are."""

    def forget(self, program: Program) -> None:
        """It made nothing."""

    def start(self, program: Program) -> ProcessChannel:
        confined_to = [*program.folders.values()] if program.is_confined else []
        return ProcessChannel(*program.placed(program.folders), confined_to)

    def describe(self, program: Program) -> dict[str, str]:
        return {CONFINEMENT: means()} if program.is_confined else {}


class QemuRunner(NativeRunner):
    """The image's own files, with no daemon and no root."""

    name = "qemu"

    def __init__(self, qemu: Path) -> None:
        self._qemu = qemu

    def start(self, program: Program) -> ProcessChannel:
        folders = {**program.folders, "qemu": self._qemu}
        command = ("@qemu@/qemu", *program.command)
        return super().start(replace(program, command=command, folders=folders))

    def describe(self, program: Program) -> dict[str, str]:
        return {"qemu": (self._qemu / "version").read_text(), **super().describe(program)}
