"""Asks one endpoint to do things, and puts tensors on and off the wire as integers."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from harness.engine.lab import Lab
from harness.environments.cache import digest_of
from harness.environments.commands import DISK_FULL
from harness.errors import CouldNotRunError
from harness.formats.schema import MalformedError, Schema
from harness.formats.tensor_protos import checked_tensor, dtype_numbered
from harness.judging.observations import Anomaly
from harness.protocol.connection import WorkerCrashError
from harness.values.dtypes import STRING, DType
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message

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
        lab: Lab,
        endpoint: str,
        recent_writes: RecentWrites | None = None,
        peer: str | None = None,
    ) -> None:
        """`peer` is the endpoint that will be asked next, whose worker can start meanwhile."""
        self.endpoint = endpoint
        self._lab = lab
        self._recent_writes = recent_writes
        self._peer = peer

    @property
    def schema(self) -> Schema:
        return self._lab.schema

    def ask(self, operation: str, **arguments: object) -> Message:
        request = {"operation": operation, **arguments}
        self.asking(request)
        if self._recent_writes is None:
            reply = self._send(request)
        else:
            key = digest_of([self.endpoint, request])
            reply = self._recent_writes.get(key, lambda: self._send(request))
        if "overrun" in reply:
            self.overran(Anomaly("overrun", reply["overrun"]))
        if "refused" in reply:
            if DISK_FULL in reply["refused"]:
                raise CouldNotRunError(f"the disk of {self.endpoint} is full: {reply['refused']}")
            self._raise(Anomaly("refusal", reply["refused"]))
        return reply

    def asking(self, request: Message) -> None:
        """A hook for subclasses."""

    def overran(self, anomaly: Anomaly) -> None:
        self._raise(anomaly)

    def _raise(self, anomaly: Anomaly) -> NoReturn:
        raise TensorFlowError(self, anomaly)

    def _send(self, request: Message) -> Message:
        if self._peer and self._peer != self.endpoint:
            self._lab.start_together(self.endpoint, self._peer)
        connection = self._lab.connection(self.endpoint)
        if request["operation"] not in connection.hello.operations:
            raise CouldNotRunError(f"{self.endpoint} has no operation `{request['operation']}`")
        try:
            return connection.request(request)
        except WorkerCrashError as crash:
            self._raise(Anomaly("crash", str(crash)))


def to_wire(tensor: Tensor) -> Message:
    head = {"dtype": tensor.dtype.enum, "shape": tensor.shape}
    if tensor.dtype is STRING:
        return {**head, "strings": tensor.strings}
    width = tensor.dtype.width
    return {**head, "width": width, "words": tensor.words.astype(f">u{width}").tobytes()}


def from_wire(value: Message, dtype: DType | None = None) -> Tensor:
    dtype = dtype or dtype_numbered(value["dtype"])
    if dtype is STRING:
        return Tensor.of_strings(value["strings"], value["shape"])
    if value["width"] != dtype.width:
        raise MalformedError(f"a {dtype} tensor came with words of {value['width']} bytes")
    words = np.frombuffer(value["words"], f">u{dtype.width}").astype(f"<u{dtype.width}")
    return checked_tensor(dtype, value["shape"], words.tobytes())


def tensors_in_reply(reply: Message, key: str = "tensors") -> list[Tensor]:
    return [from_wire(value) for value in reply[key]]
