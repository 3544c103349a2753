"""One live worker: a handshake, then numbered requests with one reply each."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.errors import CouldNotRunError, StandInReachedError, WorkerLostError
from harness.protocol.channel import Channel
from harness.protocol.frames import MAGIC, FrameError, Message, encode_frame, read_frame

DEFAULT_TIMEOUT = 300.0
_MAX_BANNER_SIZE = 1 << 16
_BYTE_ORDERS = {b"\x01\x02\x03\x04": "big", b"\x04\x03\x02\x01": "little"}
_PROGRAM_FAULTS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
_QEMU_BLAMES_THE_GUEST = "qemu: uncaught target signal"
_LINES_SHOWN = 12
_SECONDS_BETWEEN_LOOKS = 0.25


class WorkerCrashError(Exception):
    """The code under test ended the worker, by an abort or a bad access."""


@dataclass(frozen=True)
class Hello:
    subject: str
    tensorflow: str
    machine: str
    byteorder: str
    """Found by looking at how the worker's memory holds 0x01020304."""
    operations: frozenset[str]


class Connection:
    def __init__(
        self,
        name: str,
        channel: Channel,
        *,
        opening: bytes = b"",
        emulated: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        while_starting: Callable[[], object] = lambda: None,
    ) -> None:
        """`while_starting` is called while the worker starts, before its handshake is awaited."""
        self._name = name
        self._channel = channel
        self._emulated = emulated
        self._timeout = timeout
        self._requests_made = 0
        self._deadline = math.inf
        self._timed_out = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            with self._watched():
                channel.write(opening)
            try:
                while_starting()
            except BaseException:
                self.close()
                raise
            with self._watched():
                self.hello = self._read_hello()
        except WorkerCrashError as crash:
            raise CouldNotRunError(f"the {name} worker crashed as it started: {crash}") from crash

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set()

    def request(self, message: Message) -> Message:
        try:
            frame = encode_frame(self._requests_made + 1, message)
        except FrameError as error:
            raise CouldNotRunError(f"cannot send this to {self._name}: {error}") from error
        self._requests_made += 1
        with self._watched():
            self._channel.write(frame)
            number, reply = read_frame(self._channel.read)
            if number != self._requests_made:
                raise FrameError(f"reply {number} came for request {self._requests_made}")
        if "broken" in reply:
            kind = StandInReachedError if reply.get("in_stand_in") else CouldNotRunError
            raise kind(f"the {self._name} worker could not do its part: {reply['broken']}")
        return reply

    def close(self) -> None:
        if self.is_open:
            self._closed.set()
            self._channel.close()

    def _read_hello(self) -> Hello:
        # A login script or an image's entry point may print before the worker starts.
        lead = b""
        while not lead.endswith(MAGIC):
            if len(lead) > _MAX_BANNER_SIZE:
                raise FrameError(f"no handshake came, only {lead[:60]!r}...")
            if not (byte := self._channel.read(1)):
                raise EOFError
            lead += byte
        pending = [MAGIC]
        _, hello = read_frame(lambda size: pending.pop() if pending else self._channel.read(size))
        try:
            names = (str(hello[key]) for key in ("subject", "tensorflow", "machine"))
            subject, tensorflow, machine = names
            byteorder = _BYTE_ORDERS[hello["probe"]]
            return Hello(subject, tensorflow, machine, byteorder, frozenset(hello["operations"]))
        except (KeyError, TypeError) as error:
            raise FrameError(f"its handshake is malformed: {error!r}") from error

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """Whatever goes wrong in an exchange, the worker is gone afterwards."""
        self._deadline = time.monotonic() + self._timeout
        try:
            yield
        except BaseException as error:
            try:
                if isinstance(error, EOFError | OSError):
                    raise self._explain_silence() from None
                if isinstance(error, FrameError):
                    message = f"the {self._name} worker broke the protocol: {error}"
                    raise WorkerLostError(message) from error
                raise
            finally:
                self.close()
        finally:
            self._deadline = math.inf

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            if time.monotonic() > self._deadline:
                self._timed_out = True
                self._channel.kill()
                return

    def _explain_silence(self) -> Exception:
        status, log = self._channel.ending()
        last_words = "".join(f"\n    {line[:300]}" for line in log.splitlines()[-_LINES_SHOWN:])
        if self._timed_out:
            return WorkerLostError(
                f"the {self._name} worker gave no answer in {self._timeout:g} s and was ended. "
                f"On a slow machine, raise --xarch-timeout.{last_words}"
            )
        if status is None:
            how = "was lost. Check that its engine or host is still up"
        elif -status not in set(signal.Signals):
            how = f"ended with exit status {status}"
        elif -status not in _PROGRAM_FAULTS:
            how = f"was ended by {signal.Signals(-status).name}. Check for a lack of memory"
        elif self._emulated and _QEMU_BLAMES_THE_GUEST not in log:
            how = f"was ended by {signal.Signals(-status).name} in the emulator itself"
        else:
            return WorkerCrashError(f"{signal.Signals(-status).name}{last_words}")
        return WorkerLostError(f"the {self._name} worker {how}.{last_words}")
