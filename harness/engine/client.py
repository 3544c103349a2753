"""Asks one endpoint to do things."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from harness.cache.store import digest_of
from harness.engine.pool import WorkerPool
from harness.errors import CouldNotRunError, UnsupportedError
from harness.formats.schema import Proto
from harness.host import says_disk_is_full
from harness.judging.observations import Anomaly
from harness.probes.changes import ENTERED
from harness.protocol.connection import WorkerCrashError
from harness.protocol.frames import Message
from harness.protocol.messages import Reply, Request
from harness.values.endpoints import Endpoint
from harness.values.validation import adapter

_WRITES_KEPT = 16


class TensorFlowError(Exception):
    """TensorFlow refused, crashed or overran a buffer."""

    def __init__(self, client: "Client", anomaly: Anomaly) -> None:
        super().__init__(f"{client.endpoint}: {anomaly.kind}: {anomaly.text}")
        self.client = client
        self.anomaly = anomaly


class RecentWrites:
    """Lets one written file go to every reader."""

    def __init__(self) -> None:
        self._replies: OrderedDict[str, Message] = OrderedDict()

    def get(self, key: str, write: Callable[[], Message]) -> Message:
        if key not in self._replies:
            self._replies[key] = write()
            if len(self._replies) > _WRITES_KEPT:
                self._replies.popitem(last=False)
        return self._replies[key]


class Client:
    def __init__(
        self,
        pool: WorkerPool,
        endpoint: str,
        recent_writes: RecentWrites | None = None,
        peer: str | None = None,
    ) -> None:
        """`peer` is the endpoint that will be asked next, whose worker can start meanwhile."""
        self.endpoint = Endpoint(endpoint)
        self.schema = pool.subjects.wheel.schema
        self._pool = pool
        self._recent_writes = recent_writes
        self._peer = peer

    @property
    def op_definitions(self) -> Mapping[str, Proto]:
        return self._pool.subjects.wheel.op_definitions

    def ask(self, request: Request[Reply]) -> Reply:
        reply = self.send({"operation": request.operation, **vars(request)})
        try:
            typed: Reply = adapter(request.reply).validate_python(reply)
        except ValueError as error:
            raise CouldNotRunError(
                f"the {self.endpoint} worker's reply to {request.operation} is malformed: {error}"
            ) from error
        return typed

    def send(self, request: Message) -> Message:
        """A request as it is on the wire, such as one that was recorded."""
        self.asking(request)
        if self._recent_writes is None:
            reply = self._exchange(request)
        else:
            key = digest_of([self.endpoint, request])
            reply = self._recent_writes.get(key, lambda: self._exchange(request))
        # Here, so that a reply which is used again counts for this cell too.
        self._note_probes(reply.get("ran", ()))
        reply = {key: value for key, value in reply.items() if key != "ran"}
        if "overrun" in reply:
            self.overran(Anomaly("overrun", reply["overrun"]))
        if "refused" in reply:
            if says_disk_is_full(reply["refused"]):
                raise CouldNotRunError(f"the disk of {self.endpoint} is full: {reply['refused']}")
            self.refuse(reply["refused"])
        return reply

    def why_unbuilt(self, part: str) -> str | None:
        """Has the endpoint built with an op or another optional part, unless that cannot be."""
        return self._pool.require(self.endpoint, {part: ()}).get(part)

    def asking(self, request: Message) -> None:
        """A hook for subclasses."""

    def refuse(self, words: str) -> NoReturn:
        self._raise(Anomaly("refusal", words))

    def overran(self, anomaly: Anomaly) -> None:
        self._raise(anomaly)

    def _note_probes(self, names: Iterable[str]) -> None:
        self._pool.probes_met.setdefault(self.endpoint, set()).update(names)

    def _raise(self, anomaly: Anomaly) -> NoReturn:
        raise TensorFlowError(self, anomaly)

    def _exchange(self, request: Message) -> Message:
        connection = self._pool.connection(self.endpoint, self._peer)
        if request["operation"] not in connection.hello.operations:
            subject = self._pool.subjects[self.endpoint.subject]
            if reason := subject.why_lacking(request["operation"]):
                raise UnsupportedError(reason)
            raise CouldNotRunError(f"{self.endpoint} has no operation `{request['operation']}`")
        try:
            return connection.request(request)
        except WorkerCrashError as crash:
            self._note_probes([ENTERED])  # It cannot say, so it may have.
            self._raise(Anomaly("crash", str(crash)))
