"""The endpoints of one run. Each is built and started on first need, and then kept alive."""

import contextlib
import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

from harness.engine.settings import Settings
from harness.environments import cc, cc_source, py, wheels
from harness.environments.architectures import AMD64, ARCHITECTURES, Architecture
from harness.environments.cache import Cache
from harness.environments.cc_flags import FLAGS
from harness.environments.patches import PatchedFiles, apply_patches
from harness.environments.programs import READ_WORKER, Program, python_worker_text
from harness.environments.toolchain import QEMU
from harness.errors import BadInputError, CouldNotRunError, HarnessError, SetupError
from harness.formats.schema import Schema
from harness.protocol.channel import Channel
from harness.protocol.connection import Connection, Hello
from harness.runners.own_subjects import starter_for
from harness.runners.process import NativeRunner, QemuRunner
from harness.values.cells import STOCK_ENDPOINTS, control_of, cpu_of, subject_of


class Runner(Protocol):
    name: str

    def start(self, program: Program) -> Channel: ...

    def describe(self, program: Program) -> dict[str, str]: ...


@dataclass(frozen=True, kw_only=True)
class EndpointFacts:
    """What ran, as its handshake and its build tell."""

    tensorflow: str
    machine: str
    byteorder: str
    runner: str
    patched_files: tuple[str, ...] = ()
    build: Mapping[str, str] = field(default_factory=dict)


class Lab:
    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.cache = cache or Cache()
        self.facts: dict[str, EndpointFacts] = {}
        self._connections: dict[str, Connection] = {}
        self._failures: dict[str, HarnessError] = {}
        self._programs: dict[str, Program] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        for endpoint in list(self._connections):
            self.stop(endpoint)

    def stop(self, endpoint: str) -> None:
        """The endpoint's next request will go to a fresh worker."""
        if connection := self._connections.pop(endpoint, None):
            connection.close()

    @functools.cached_property
    def wheel_version(self) -> str:
        return wheels.resolve_version(self.cache, self.settings.tf_version)

    @property
    def wheel_folder(self) -> Path:
        return self.cache.get(wheels.wheel(self.wheel_version))

    @functools.cached_property
    def schema(self) -> Schema:
        return Schema((self.wheel_folder / wheels.DESCRIPTORS).read_bytes())

    @functools.cached_property
    def patched(self) -> PatchedFiles:
        if not self.settings.patches:
            return PatchedFiles()
        return apply_patches(self.cache, self.settings.patches, self.wheel_version)

    @functools.cached_property
    def own_endpoint(self) -> str | None:
        """`full-amd64` or `full-s390x`: only the user's own subject can say which it is."""
        if self.settings.subject is None:
            return None
        connection = self._start_own(self.settings.subject)
        by_machine = {cpu.machine: cpu.name for cpu in ARCHITECTURES.values()}
        if (machine := connection.hello.machine) not in by_machine:
            connection.close()
            raise BadInputError(f"{self.settings.subject} runs on {machine}, not amd64 or s390x")
        endpoint = f"full-{by_machine[machine]}"
        self._admit(endpoint, connection, self.settings.subject, (), {})
        return endpoint

    @property
    def endpoints(self) -> tuple[str, ...]:
        """Those that scenarios pair up. The controls are there for the asking too."""
        return tuple(dict.fromkeys([*STOCK_ENDPOINTS, *filter(None, [self.own_endpoint])]))

    @functools.cached_property
    def s390x_runner(self) -> Runner:
        if self.settings.runner == "qemu":
            return QemuRunner(self.cache.get(QEMU))
        from harness.runners.containers import DockerRunner, connect

        try:
            engine = connect()
        except SetupError:
            if self.settings.runner == "docker":
                raise
            return QemuRunner(self.cache.get(QEMU))
        return DockerRunner(self.cache, self.cache.get(QEMU), engine)

    def check_settings(self) -> None:
        """Raise at once for an engine, a version, a subject or a patch that cannot be used."""
        if self.settings.runner == "docker":
            _ = self.s390x_runner
        _ = self.own_endpoint
        if self.settings.tf_version != wheels.NEWEST:
            _ = self.schema
        if self.patched.cc:
            self.program("cc-s390x")

    def version_of(self, endpoint: str) -> str:
        if endpoint == self.own_endpoint:
            return self.facts[endpoint].tensorflow
        return cc_source.VERSION if subject_of(endpoint) == "cc" else self.wheel_version

    def connection(self, endpoint: str) -> Connection:
        return self._running(endpoint, None)

    def start_together(self, endpoint: str, peer: str) -> None:
        """If the worker has to be started, its `peer`, which will be needed next, is too."""
        self._running(endpoint, peer)

    def _running(self, endpoint: str, peer: str | None) -> Connection:
        known = {*self.endpoints, *map(control_of, self.endpoints)}
        if endpoint not in known:
            raise BadInputError(f"there is no endpoint {endpoint}, only {', '.join(sorted(known))}")
        if endpoint in self._failures:
            raise self._failures[endpoint].with_traceback(None)
        if endpoint not in self._connections or not self._connections[endpoint].is_open:
            try:
                self._start(endpoint, peer)
            except HarnessError as error:
                fatal = error if isinstance(error, BadInputError) else SetupError(str(error))
                self._failures[endpoint] = fatal
                raise fatal from None
        return self._connections[endpoint]

    def use_program(self, endpoint: str, program: Program) -> None:
        """From now on the endpoint is this program, such as a worker with more kernels."""
        if self._programs.get(endpoint) != program:
            self.stop(endpoint)
            self._programs[endpoint] = program

    def program(self, endpoint: str) -> Program:
        """Builds whatever the endpoint needs."""
        if endpoint in self._programs:
            return self._programs[endpoint]
        subject, architecture = subject_of(endpoint), ARCHITECTURES[cpu_of(endpoint)]
        if subject == "cc":
            return cc.program(self.cache, architecture, self.patched.cc)
        if subject == "py":
            root = self.cache.get(py.python_root(architecture, self.wheel_version))
            return py.program(root, architecture, self.wheel_version)
        site = self.wheel_folder / "site"
        env = {key: os.environ[key] for key in ("LD_LIBRARY_PATH", "PATH") if key in os.environ}
        env |= {"TF_CPP_MIN_LOG_LEVEL": "2", "LANG": "C.UTF-8"}
        return Program("full", AMD64, (*wheels.python_with(site), READ_WORKER), env=env)

    def _start(self, endpoint: str, peer: str | None) -> None:
        if self.settings.subject and endpoint == self.own_endpoint:
            url = self.settings.subject
            self._admit(endpoint, self._start_own(url), url, (), {})
            return
        emulated = cpu_of(endpoint) != AMD64.name
        runner = self.s390x_runner if emulated else NativeRunner()
        program = self.program(endpoint)
        if program.subject == "cc":
            patched, opening, build = self.patched.cc, b"", {"flags": " ".join(FLAGS)}
        else:
            patched, build = self.patched.python, {"wheel": f"tensorflow-cpu {self.wheel_version}"}
            opening = python_worker_text(program.subject, patched)

        def start_peer() -> None:
            with contextlib.suppress(HarnessError):  # It is kept, and raised when the peer is used.
                if peer:
                    self.connection(peer)

        connection = Connection(
            endpoint,
            runner.start(program),
            opening=opening,
            emulated=emulated,
            timeout=self.settings.timeout,
            while_starting=start_peer,
        )
        self._admit(
            endpoint, connection, runner.name, tuple(patched), build | runner.describe(program)
        )

    def _start_own(self, url: str) -> Connection:
        opening, timeout = python_worker_text("full", {}), self.settings.timeout
        try:
            return Connection(url, starter_for(url)(), opening=opening, timeout=timeout)
        except CouldNotRunError as error:
            needs = "It needs Python 3.9 or later, in which `import tensorflow` works."
            raise SetupError(f"{error}\n{needs}") from error

    def _admit(
        self,
        endpoint: str,
        connection: Connection,
        runner: str,
        patched_files: tuple[str, ...],
        build: Mapping[str, str],
    ) -> None:
        self._connections[endpoint] = connection
        hello = connection.hello
        try:
            _check_identity(endpoint, ARCHITECTURES[cpu_of(endpoint)], hello)
        except SetupError:
            self.stop(endpoint)
            raise
        self.facts[endpoint] = EndpointFacts(
            tensorflow=hello.tensorflow,
            machine=hello.machine,
            byteorder=hello.byteorder,
            runner=runner,
            patched_files=patched_files,
            build=build,
        )


def _check_identity(endpoint: str, architecture: Architecture, hello: Hello) -> None:
    wanted = (subject_of(endpoint), architecture.machine, architecture.byteorder)
    found = (hello.subject, hello.machine, hello.byteorder)
    if found != wanted:
        described = "`{}` on {} with {}-endian memory".format
        raise SetupError(
            f"{endpoint} must be {described(*wanted)}, but its worker is {described(*found)}"
        )
