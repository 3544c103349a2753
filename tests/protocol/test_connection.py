"""Each thing that a real process can do wrong ends in a named error, and in no process."""

import sys
from pathlib import Path

import pytest

from harness.bundled import PACKAGE
from harness.engine.pool import WorkerPool
from harness.errors import CouldNotRunError, SetupError
from harness.protocol.connection import Connection, WorkerCrashError
from harness.protocol.programs import Program
from harness.runners.process import NativeRunner, ProcessChannel
from harness.settings import Settings
from harness.values.architectures import S390X
from tests.processes import processes_with

MINIATURE = str(Path(__file__).with_name("miniature.py"))
ENV = {"PYTHONPATH": str(PACKAGE.parent)}


@pytest.fixture
def start(tmp_path):
    def started(vice, **options):
        channel = ProcessChannel([sys.executable, MINIATURE, vice], {**ENV, "MARK": str(tmp_path)})
        return Connection("py-s390x", channel, **options)

    yield started
    assert processes_with(str(tmp_path)) == []


@pytest.mark.parametrize("vice", ["none", "banner"])
def test_a_request_gets_its_reply(start, vice):
    connection = start(vice)
    assert connection.hello.byteorder == "big"
    assert connection.request({"data": [b"\0\xff", b""]}) == {"data": [b"\0\xff", b""]}
    connection.close()


@pytest.mark.parametrize(
    ("vice", "message"),
    [
        ("fails_to_start", "exit status 1.*No module named 'tensorflow'"),
        ("floods_before_hello", "no handshake came"),
        ("garbled_probe", "handshake is malformed"),
        ("killed", "ended by SIGKILL"),
        ("exits", "exit status 0"),
        ("floods_frames", "must begin with"),
        ("wrong_number", "reply 2 came for request 1"),
        ("oversized", "over the limit"),
        ("cut_frame", "exit status 0"),
        ("bad_json", "no valid JSON"),
    ],
)
def test_a_misbehaving_worker_is_an_error(start, vice, message):
    with pytest.raises(CouldNotRunError, match=f"(?s){message}"):
        start(vice).request({})


@pytest.mark.parametrize("vice", ["hangs", "floods_log", "never_reads"])
def test_a_worker_that_never_answers_is_ended(start, vice):
    with pytest.raises(CouldNotRunError, match="no answer in 3 s") as raised:
        start(vice, timeout=3).request({"data": bytes(1 << 20)})
    assert len(str(raised.value)) < 5000


def test_a_worker_is_ended_if_what_goes_on_during_its_start_fails(start):
    with pytest.raises(ZeroDivisionError):
        start("none", while_starting=lambda: 1 / 0)


def test_a_workers_own_bug_is_no_refusal_by_tensorflow(start):
    connection = start("broken")
    with pytest.raises(CouldNotRunError, match="a stand-in was called"):
        connection.request({})
    connection.close()


def test_an_abort_is_a_crash_with_its_last_words(start):
    with pytest.raises(WorkerCrashError, match=r"SIGABRT\s+Check failed"):
        start("aborts").request({})


def test_an_abort_of_the_emulator_itself_is_an_error(start):
    with pytest.raises(CouldNotRunError, match="in the emulator itself"):
        start("aborts", emulated=True).request({})


def test_a_worker_with_the_wrong_byte_order_is_refused(monkeypatch, tmp_path):
    env = {**ENV, "MARK": str(tmp_path)}
    program = Program("cc", S390X, (sys.executable, MINIATURE, "lies_about_order"), env=env)
    monkeypatch.setattr("harness.engine.pool.choose_runner", lambda *_: NativeRunner())
    monkeypatch.setattr("harness.subjects.py.Py.program", lambda *_: program)
    with (
        WorkerPool(Settings()) as pool,
        pytest.raises(SetupError, match="s390x with little-endian memory"),
    ):
        pool.connection("py-s390x")
    assert processes_with(str(tmp_path)) == []
