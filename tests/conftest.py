import os
import shutil

import hypothesis
import pytest

from harness import progress
from harness.cache.store import INVENTORY
from harness.engine.pool import WorkerPool
from harness.settings import Settings
from tests import own_cache, ssh_server

hypothesis.settings.register_profile(
    "own-tests", derandomize=True, max_examples=60, deadline=None, database=None
)
hypothesis.settings.load_profile("own-tests")


def pytest_itemcollected(item):
    """Here alone: a library's new warning must not stop a user's main job."""
    # Docker's SDK leaves its sockets to the collector, which then blames whichever test is running.
    sockets = "ignore:unclosed (<socket|<ssl|transport):ResourceWarning"
    item.add_marker(pytest.mark.filterwarnings("error", sockets))


def needs_of(item):
    return next((name for name in own_cache.ENDPOINTS if item.get_closest_marker(name)), None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("TF_CROSSARCH_SLOW_TESTS"):
        pytest.skip("set TF_CROSSARCH_SLOW_TESTS to run it")
    if needs_of(item):
        own_cache.fill_for(needs_of(item))
    os.environ["TF_CROSSARCH_CACHE"] = str(own_cache.ROOT)


@pytest.fixture(autouse=True)
def quick_tests_build_nothing(request, tmp_path_factory):
    if needs_of(request.node):
        yield
        return
    assert "pool" not in request.fixturenames, "mark this test `wheel` or `s390x`"
    empty = tmp_path_factory.mktemp("cache")
    os.environ["TF_CROSSARCH_CACHE"] = str(empty)
    yield
    assert [*empty.glob(f"*/{INVENTORY}")] == [], "mark this test `wheel` or `s390x`"


@pytest.fixture(autouse=True)
def no_progress_among_the_dots(monkeypatch):
    """The plugin shows it past pytest's capture, for the cells of the same session."""
    monkeypatch.setattr(progress.progress, "handlers", [])
    shown, progress.displays[:] = [*progress.displays], []
    yield
    progress.displays[:] = shown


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
