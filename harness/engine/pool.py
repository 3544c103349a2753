"""The workers of one run. Each is started on first need, and then kept alive."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

from harness.cache.store import Cache
from harness.errors import BadInputError, CouldNotRunError, HarnessError, SetupError
from harness.protocol.connection import Connection, Hello
from harness.protocol.messages import Confine
from harness.protocol.programs import Ops, Program, python_worker_text
from harness.runners.choice import choose_runner
from harness.runners.own_subjects import starter_for
from harness.settings import Settings
from harness.subjects.builds import Builds
from harness.subjects.full import REFERENCE
from harness.subjects.selection import Subjects
from harness.subjects.subject import endpoint_among, stock_endpoints, with_controls
from harness.values.architectures import AMD64, ARCHITECTURES, S390X
from harness.values.endpoints import CONFINEMENT, Endpoint, EndpointFacts


class WorkerPool:
    def __init__(self, settings: Settings, cache: Cache | None = None) -> None:
        self.settings = settings
        self.subjects = Subjects(settings, cache)
        self.builds = Builds(self.subjects)
        self.facts: dict[str, EndpointFacts] = {}
        self.probes_met: dict[str, set[str]] = {}
        self.own_endpoint = functools.cache(self._identify_own_build)
        self._runner = functools.cache(
            functools.partial(choose_runner, self.subjects.cache, settings.runner)
        )
        self._connections: dict[str, Connection] = {}
        self._failures: dict[str, HarnessError] = {}
        self._on_trial: dict[str, Program] = {}
        self._stock: WorkerPool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        for endpoint in list(self._connections):
            self.stop(endpoint)
        if self._stock:
            self._stock.close()

    def stop(self, endpoint: str) -> None:
        """The endpoint's next request will go to a fresh worker."""
        if connection := self._connections.pop(endpoint, None):
            connection.close()

    def endpoints(self) -> list[Endpoint]:
        """Those that scenarios pair up. The controls are there for the asking too."""
        return list(dict.fromkeys([*stock_endpoints(), *filter(None, [self.own_endpoint()])]))

    def check_settings(self) -> None:
        """Raise at once for an engine, a version, a subject or a patch that cannot be used."""
        if self.settings.runner == "docker":
            self._runner(S390X)
        self.own_endpoint()
        self.subjects.check()

    def version_of(self, endpoint: Endpoint) -> str:
        if endpoint == self.own_endpoint():
            return self.facts[endpoint].tensorflow
        return self.subjects.version_of(endpoint)

    def prepare(self, endpoint: Endpoint) -> None:
        """Build its worker and any image of it, and start neither."""
        self._runner(endpoint.architecture).prepare(self.builds.program(endpoint))

    def forget(self, program: Program) -> None:
        """It will not be started again."""
        self._runner(program.architecture).forget(program)

    def connection(self, name: str, peer: str | None = None) -> Connection:
        """If the worker has to be started, so is its `peer`, which will be needed next."""
        self.own_endpoint()
        if name in self._connections and self._connections[name].is_open:
            return self._connections[name]
        endpoint = endpoint_among(with_controls(self.endpoints()), name)
        if endpoint not in self._failures:
            try:
                return self._start(endpoint, peer)
            except HarnessError as error:
                is_fatal = isinstance(error, BadInputError | SetupError)
                self._failures[endpoint] = error if is_fatal else SetupError(str(error))
        raise self._failures[endpoint].with_traceback(None)

    @contextlib.contextmanager
    def trying(self, endpoint: Endpoint, program: Program) -> Iterator[None]:
        """The endpoint is this program for a while."""
        self.stop(endpoint)
        self._on_trial[endpoint] = program
        try:
            yield
        finally:
            self.stop(endpoint)
            del self._on_trial[endpoint]

    def require(self, endpoint: Endpoint, ops: Ops) -> Mapping[str, str]:
        """Give the endpoint these kernels too. Returns why, for each that cannot be built."""
        if endpoint.subject != REFERENCE and not self.builds.has_kernels(endpoint, ops):
            self.builds.add_kernels(endpoint, ops)
            self.stop(endpoint)
        return self.builds.unbuilt(endpoint)

    def stock(self) -> "WorkerPool":
        """With no patch, and with the nearest named tree in place of a user's own."""
        tree = self.subjects.tree()
        if (self.settings.patches or tree.is_users_own) and not self._stock:
            named = tree.nearest_named or tree.name
            settings = replace(self.settings, patches=(), subject=None, cc=named)
            self._stock = WorkerPool(settings, self.subjects.cache)
        return self._stock or self

    def _start(self, endpoint: Endpoint, peer: str | None) -> Connection:
        if (url := self.settings.subject) and endpoint == self.own_endpoint():
            return self._admit(endpoint, self._start_own_build(url), url)
        runner = self._runner(endpoint.architecture)
        program = self._on_trial.get(endpoint) or self.builds.program(endpoint)
        # A whole TensorFlow is asked to confine itself, since it may be on another machine.
        if self.settings.is_confined and endpoint.subject != REFERENCE:
            program = replace(program, is_confined=True)

        def start_peer() -> None:
            with contextlib.suppress(HarnessError):  # It is raised again when the peer is used.
                if peer and peer != endpoint:
                    self.connection(peer)

        connection = Connection(
            endpoint,
            runner.start(program),
            opening=program.opening,
            emulated=endpoint.architecture != AMD64,
            timeout=self.settings.timeout,
            while_starting=start_peer,
        )
        patched = self.subjects.apply_patches().paths_taken_by(endpoint.subject)
        build = {**program.build, **runner.describe(program)}
        return self._admit(endpoint, connection, runner.name, patched, build, program.revision)

    def _identify_own_build(self) -> Endpoint | None:
        """Starts the user's own build, since only it can say which CPU it is on."""
        if (url := self.settings.subject) is None:
            return None
        connection = self._start_own_build(url)
        by_machine = {cpu.machine: cpu for cpu in ARCHITECTURES.values()}
        if (machine := connection.hello.machine) not in by_machine:
            connection.close()
            raise BadInputError(f"{url} runs on {machine}, not {' or '.join(ARCHITECTURES)}")
        endpoint = Endpoint.of(REFERENCE, by_machine[machine])
        self._admit(endpoint, connection, url)
        return endpoint

    def _start_own_build(self, url: str) -> Connection:
        opening, timeout = python_worker_text(REFERENCE, {}), self.settings.timeout
        try:
            return Connection(url, starter_for(url)(), opening=opening, timeout=timeout)
        except CouldNotRunError as error:
            needs = "It needs Python 3.9 or later, in which `import tensorflow` works."
            raise SetupError(f"{error}\n{needs}") from error

    def _admit(
        self,
        endpoint: Endpoint,
        connection: Connection,
        runner: str,
        patched_files: tuple[str, ...] = (),
        build: Mapping[str, str] | None = None,
        revision: str | None = None,
    ) -> Connection:
        hello = connection.hello
        try:
            _check_identity(endpoint, hello)
        except SetupError:
            connection.close()
            raise
        build = dict(build or {})
        if self.settings.is_confined and endpoint.subject == REFERENCE:
            build[CONFINEMENT] = connection.request({"operation": Confine.operation})["means"]
        self._connections[endpoint] = connection
        self.facts[endpoint] = EndpointFacts(
            tensorflow=hello.tensorflow,
            revision=revision,
            machine=hello.machine,
            byteorder=hello.byteorder,
            runner=runner,
            patched_files=patched_files,
            build=build,
        )
        return connection


def _check_identity(endpoint: Endpoint, hello: Hello) -> None:
    wanted = (endpoint.subject, endpoint.architecture.machine, endpoint.architecture.byteorder)
    found = (hello.subject, hello.machine, hello.byteorder)
    if found != wanted:
        described = "`{}` on {} with {}-endian memory".format
        raise SetupError(
            f"{endpoint} must be {described(*wanted)}, but its worker is {described(*found)}"
        )
