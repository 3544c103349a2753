import os
import shutil

import hypothesis
import pytest

from harness.engine.pool import WorkerPool
from harness.environments.settings import Settings
from tests import ssh_server

hypothesis.settings.register_profile(
    "own-tests", derandomize=True, max_examples=60, deadline=None, database=None
)
hypothesis.settings.load_profile("own-tests")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("TF_CROSSARCH_SLOW_TESTS"):
        pytest.skip("set TF_CROSSARCH_SLOW_TESTS to run it")


@pytest.fixture(scope="session")
def lacking():
    """Call it with the name of a tool that a test needs and this machine lacks."""

    def stop(tool):
        if os.environ.get("TF_CROSSARCH_ALL_TOOLS"):
            pytest.fail(f"this test needs {tool}, and TF_CROSSARCH_ALL_TOOLS forbids a skip")
        pytest.skip(f"needs {tool}; .ci/run provides it")

    return stop


@pytest.fixture(scope="session")
def pool():
    """The stock endpoints, for real."""
    with WorkerPool(Settings(runner="qemu")) as pool:
        yield pool


@pytest.fixture(scope="session")
def engine(lacking):
    """The low-level client of a real Docker engine."""
    from harness.errors import SetupError
    from harness.runners.containers import connect

    try:
        return connect()
    except SetupError:
        lacking("a Docker engine")


@pytest.fixture
def sshd(tmp_path, lacking):
    if not ssh_server.SSHD or not shutil.which("ssh"):
        lacking("OpenSSH's client and server")
    with ssh_server.running(tmp_path / "ssh-home") as login:
        yield login
