"""What a scenario is given: its cell, its two endpoints, and the means to record what it saw."""

from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from packaging.version import Version

from harness.engine.client import Client, RecentWrites, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.errors import UnsupportedError
from harness.formats.schema import MalformedError
from harness.judging.observations import Anomaly, Check, OfSecondInterpreter, Value, anomaly_check
from harness.judging.refusals import are_alike, is_deliberate, kind_of_refusal
from harness.protocol.frames import Message
from harness.values.cells import Cell, Side
from harness.values.dtypes import DType, as_dtype

V = TypeVar("V", bound=Value)
REFUSED = "an error"
# The names of the checks that a scenario does not name itself.
STORED_VALUE, LOADED_VALUE = "stored value", "loaded value"
RESULT, KIND_OF_ANSWER = "result", "kind of answer"
USUAL_CHECKS = (STORED_VALUE, LOADED_VALUE, RESULT, KIND_OF_ANSWER)
# And of two for which `explain` writes another reproducer.
CALLERS_VALUE = "caller's value"
SECOND_INTERPRETERS_VALUE = OfSecondInterpreter("second interpreter's value")


class StopBeforeReader(Exception):  # noqa: N818 - no error: the writer was all that was wanted
    pass


class Trial:
    """One run of a scenario on a batch of cases. It records; it never asserts."""

    def __init__(
        self,
        pool: WorkerPool,
        cell: Cell,
        size: int,
        recent_writes: RecentWrites | None = None,
        writer_only: bool = False,
    ) -> None:
        self.cell = cell
        self._version_of = pool.version_of
        self.writer_only = writer_only
        self.writer: Client = _SideClient(self, Side.WRITER, pool, recent_writes)
        self.reader: Client = _SideClient(self, Side.READER, pool, None)
        self.checks: list[list[Check]] = [[] for _ in range(size)]
        self.anomalies: list[Check] = []
        """Checks that concern the whole batch, because its cases shared one request."""
        self.set_aside: dict[int, str] = {}
        """By position, the cases that prove nothing either way, each with the reason."""
        self.notes: list[str] = []
        self.requests: list[tuple[Side, Message]] = []
        self.asked_last = Side.WRITER

    @property
    def dtype(self) -> DType:
        return as_dtype(self._axis("dtype"))

    @property
    def encoding(self) -> str:
        return self._axis("encoding")

    @property
    def placement(self) -> str:
        return self._axis("placement")

    @property
    def variant(self) -> str:
        return self._axis("variant")

    def require_dtype(self) -> None:
        """The cell is `unsupported` if either side is from before its dtype."""
        for endpoint in self.cell.writer, self.cell.reader:
            version = self._version_of(endpoint)
            if Version(version).release < Version(self.dtype.since).release:
                raise UnsupportedError(f"TensorFlow {version} has no tensors of this dtype")

    def _axis(self, name: str) -> str:
        value: str | None = getattr(self.cell, name)
        if value is None:
            raise ValueError(f"{self.cell.scenario} declares no {name}s")
        return value

    def wrote(
        self, observed: Sequence[V], expected: Sequence[Value], what: str = STORED_VALUE
    ) -> Sequence[V]:
        """Record what the writer made of each case, and return it.

        Hold the reader to what this returns. Then two wrong swaps show as two faults, and a
        reader is not blamed for the writer's.
        """
        self._record(Side.WRITER, what, observed, expected, None)
        return observed

    def read(
        self,
        observed: Sequence[V],
        expected: Sequence[Value],
        what: str = LOADED_VALUE,
        if_distorted: Sequence[Mapping[str, Value]] | None = None,
    ) -> Sequence[V]:
        """Record what the reader made of each case, and return it."""
        self._record(Side.READER, what, observed, expected, if_distorted)
        return observed

    def both_give(
        self, ask: Callable[[Client], Sequence[Value]], expected: Sequence[Value]
    ) -> None:
        """Record that writer and reader each compute the expected results."""
        self.wrote(ask(self.writer), expected, RESULT)
        self.read(ask(self.reader), expected, RESULT)

    def both_refuse(self, ask: Callable[[Client], object]) -> None:
        """Record that writer and reader answer one malformed input with errors of one kind."""
        answer, kind = _answer(ask, self.writer)
        self.wrote([answer], [REFUSED], KIND_OF_ANSWER)
        self.read([kind_of_answer(ask, self.reader, kind)], [REFUSED], KIND_OF_ANSWER)

    def record_anomaly(self, anomaly: Anomaly) -> None:
        """Blame the side that was asked last."""
        self.anomalies.append(anomaly_check(self.asked_last, anomaly))

    def _record(
        self,
        side: Side,
        what: str,
        observed: Sequence[Value],
        expected: Sequence[Value],
        if_distorted: Sequence[Mapping[str, Value]] | None,
    ) -> None:
        if len(observed) != len(expected):
            raise MalformedError(f"{len(observed)} values came back for {len(expected)}")
        others = if_distorted or [{}] * len(expected)
        for checks, right, seen, wrong in zip(self.checks, expected, observed, others, strict=True):
            checks.append(Check(side, what, right, seen, wrong))


def kind_of_answer(
    ask: Callable[[Client], object], client: Client, refusal: str | None = None
) -> str:
    """`REFUSED` if TensorFlow reports an error, and one of the kind `refusal` if that is given."""
    answer, kind = _answer(ask, client)
    if kind is None or refusal is None or are_alike(kind, refusal):
        return answer
    return f"an error of another kind: {kind}, not {refusal}"


def _answer(ask: Callable[[Client], object], client: Client) -> tuple[str, str | None]:
    """With the kind of any refusal. A crash or a bug in the program is none, and propagates."""
    try:
        return f"no error, but {ask(client)!r}", None
    except TensorFlowError as error:
        if error.anomaly.kind != "refusal" or not is_deliberate(error.anomaly.text):
            raise
        return REFUSED, kind_of_refusal(error.anomaly.text)


class _SideClient(Client):
    def __init__(
        self, trial: Trial, side: Side, pool: WorkerPool, recent_writes: RecentWrites | None
    ) -> None:
        peer = None if trial.writer_only else trial.cell.reader
        super().__init__(pool, trial.cell.endpoint(side), recent_writes, peer)
        self._trial = trial
        self._side = side

    def asking(self, request: Message) -> None:
        if self._trial.writer_only and self._side is Side.READER:
            raise StopBeforeReader
        self._trial.requests.append((self._side, request))
        self._trial.asked_last = self._side

    def refuse(self, words: str) -> NoReturn:
        self._trial.asked_last = self._side  # A part that does not compile is refused unasked.
        super().refuse(words)

    def overran(self, anomaly: Anomaly) -> None:
        # The values came all the same, and a second fault may show in them.
        self._trial.record_anomaly(anomaly)
