"""The `docker` runner, on a real engine."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.bundled import PACKAGE
from harness.engine.pool import WorkerPool
from harness.errors import SetupError
from harness.runners.containers import OWNER_LABEL
from harness.values.cells import Verdict
from tests.end_to_end.test_judging_rules import (
    ABORTS_ON_ODD_COUNTS,
    INT16_ON_CC,
    INT32,
    NO_LEDGER,
    patched,
    run,
)
from tests.end_to_end.tls_front import tls_front
from tests.processes import eventually

pytestmark = pytest.mark.s390x
KEYS = "slice_keys[cc-s390x-to-cc-s390x]"
RUN = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", PACKAGE.parent / "scenarios"]
LONG_RUN = [*RUN, "-k", "xla_const_kernel", "--xarch-profile=nightly", "--xarch-runner=docker"]


@pytest.fixture
def mine(engine):
    """Lists this test's containers. The scenarios that ran in this process may have some too."""
    earlier = {each["Id"] for each in containers_of(engine, os.getpid())}
    return lambda: [c for c in containers_of(engine, os.getpid()) if c["Id"] not in earlier]


@pytest.fixture
def in_docker(pool, mine):
    with WorkerPool(replace(pool.settings, runner="docker")) as containers:
        yield containers
    assert mine() == []


def containers_of(engine, pid):
    listed = engine.containers(all=True, filters={"label": OWNER_LABEL})
    return [each for each in listed if each["Labels"][OWNER_LABEL].endswith(f" {pid}")]


@pytest.mark.parametrize("endpoint", ["cc-s390x", "py-s390x"])
def test_a_worker_runs_confined_in_an_s390x_image(in_docker, engine, mine, endpoint):
    assert in_docker.connection(endpoint).hello.byteorder == "big"
    (container,) = mine()
    image = engine.inspect_image(container["Image"])
    assert (image["Os"], image["Architecture"]) == ("linux", "s390x")
    facts = engine.inspect_container(container["Id"])
    host = facts["HostConfig"]
    assert (host["NetworkMode"], host["Privileged"], bool(host["Binds"])) == ("none", False, False)
    # Each engine has its own way to list capabilities, so the kernel is asked.
    assert f"CapBnd:\t{0:016}" in Path(f"/proc/{facts['State']['Pid']}/status").read_text()


def test_both_runners_give_the_same_results(pool, in_docker):
    for cell_id, ledger in (
        (INT32.format("py-s390x", "cc-s390x"), None),
        (INT32.format("py-s390x", "py-s390x").replace("function", "top_level"), NO_LEDGER),
        ("checkpoint_large[int64-v2-cc-s390x-to-cc-s390x]", None),
    ):
        results = [run(each, cell_id, ledger).result for each in (pool, in_docker)]
        assert len({(result.verdict, result.finding, result.cases) for result in results}) == 1
        assert results[0].cases > 0


def test_a_crash_in_a_container_is_tensorflows(in_docker):
    with patched(in_docker, ABORTS_ON_ODD_COUNTS) as faulty:
        result = run(faulty, INT16_ON_CC).result
    assert result.problem.difference.observed.startswith("crash: SIGABRT")


def test_an_engine_behind_tls_serves_too(pool, engine, mine, tmp_path, monkeypatch, lacking):
    scheme, _, socket = os.environ.get("DOCKER_HOST", "").partition("://")
    if scheme != "unix" or not shutil.which("openssl"):
        lacking("openssl, and an engine's socket in DOCKER_HOST")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for setting in "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE":
        monkeypatch.delenv(setting, raising=False)
    with tls_front(socket, tmp_path) as settings:
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        with WorkerPool(replace(pool.settings, runner="docker", timeout=60)) as remote:
            cells = (KEYS, "checkpoint_large[int64-v2-cc-s390x-to-cc-s390x]")
            assert [run(remote, cell).result.verdict for cell in cells] == [Verdict.PASS] * 2
    assert mine() == []


def test_an_engine_over_ssh_serves_until_the_link_drops(pool, engine, mine, sshd, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", sshd.url)
    monkeypatch.setenv("HOME", str(sshd.home))
    settings = replace(pool.settings, runner="docker", timeout=60)
    with WorkerPool(settings, pool.subjects.cache) as remote:
        assert run(remote, KEYS).result.verdict is Verdict.PASS
        sshd.drop_links()
        assert "was lost" in run(remote, KEYS).result.reason
        # The first meets a dead channel, and the second has to ask paramiko for a new one.
        for endpoint in "cc-s390x", "py-s390x":
            with pytest.raises(SetupError, match="Start a Docker engine"):
                remote.connection(endpoint)
    eventually(lambda: mine() == [])


def test_a_container_that_is_killed_is_an_error(in_docker, engine, mine):
    in_docker.connection("cc-s390x")
    engine.kill(mine()[0]["Id"])
    assert [run(in_docker, KEYS).result.verdict for _ in "12"] == [Verdict.ERROR, Verdict.PASS]


def test_a_container_that_hangs_is_ended(pool, engine, mine):
    with WorkerPool(replace(pool.settings, runner="docker", timeout=15)) as impatient:
        impatient.connection("cc-s390x")
        engine.pause(mine()[0]["Id"])
        assert "no answer in 15 s" in run(impatient, KEYS).result.reason
    assert mine() == []


def test_a_killed_run_leaves_no_container(engine):
    session = subprocess.Popen(LONG_RUN, stdout=subprocess.DEVNULL)
    eventually(
        lambda: [each for each in containers_of(engine, session.pid) if each["State"] == "running"]
    )
    session.kill()
    session.wait()
    eventually(lambda: not containers_of(engine, session.pid))


def test_an_engine_that_stops_mid_run_is_an_error(tmp_path, lacking):
    if os.geteuid() != 0 or not shutil.which("dockerd"):
        lacking("root and dockerd, to start an engine of its own")
    note_engine = ["sh", "-c", f'echo "$DOCKER_HOST" > "{tmp_path}/host"; exec "$@"', "sh"]
    private = PACKAGE.parent / ".ci/private-docker"
    session = subprocess.Popen([private, *note_engine, *LONG_RUN, f"--xarch-report={tmp_path}"])
    report = tmp_path / "report.json"
    eventually(lambda: report.exists() and json.loads(report.read_text())["cells"])
    home = Path((tmp_path / "host").read_text().strip().removeprefix("unix://")).parent
    os.kill(int((home / "pid").read_text()), 15)
    assert session.wait() != 0
    document = json.loads(report.read_text())
    assert document["complete"] is False
    assert {cell["verdict"] for cell in document["cells"]} - {"pass", "known"} == {"error"}
