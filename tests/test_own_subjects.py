"""`--xarch-subject` in each of its forms, with a real TensorFlow behind it."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tarfile
import time
from pathlib import Path

import pytest

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError, SetupError
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.verify import Options, verify
from harness.runners.own_subjects import SSH_SETTING, starter_for
from harness.settings import Settings
from harness.wheels.wheel import python_with, wheel
from tests.models import samples
from tests.models.samples import ONE_TWO

CELLS = "const_public_api and tensor_content and int32 and not qint32 and not uint32 and cc-s390x"


def python_of(pool, version, folder, prelude=""):
    """A `python3` that has this release and nothing of the harness."""
    site = pool.subjects.cache.get(wheel(version)) / "site"
    script = folder / "my python"
    script.write_text(f'#!/bin/sh\n{prelude}\nexec {shlex.join(python_with(site))} "$2"\n')
    script.chmod(0o755)
    return script


def assert_verifies(pool, url, folder):
    model = samples.captured_by_tensorflow(pool, folder, ONE_TWO)
    with WorkerPool(Settings(subject=url, runner="qemu")) as own:
        result = verify(open_model(pool, locate(model)), pool, own, Options())
    assert (result.answers, len(result.outputs)) == ({True}, 1)
    assert [facts.runner for facts in result.endpoints.values()] == [url]
    assert "little-endian" in result.not_checked[-1]
    return result.endpoints["full-amd64"].tensorflow


def assert_runs_scenarios(url, folder):
    options = ["-k", f"{CELLS} and full-amd64", "--xarch-runner=qemu", f"--xarch-subject={url}"]
    run = [sys.executable, "-m", "harness", "run", *options, f"--xarch-report={folder}/report"]
    finished = subprocess.run(run, cwd=folder, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    report = json.loads((folder / "report/report.json").read_text())
    assert report["endpoints"]["full-amd64"]["runner"] == url
    assert sorted(cell["verdict"] for cell in report["cells"]) == ["known", "pass"]


@pytest.fixture
def ssh_url(pool, sshd, tmp_path, monkeypatch):
    """A host whose login prints a banner."""
    client = f"ssh -F none -i {sshd.key} -oUserKnownHostsFile={sshd.known_hosts}"
    monkeypatch.setenv(SSH_SETTING, client)
    (tmp_path / "remote").mkdir()
    prelude = f"echo Welcome; export TMPDIR={tmp_path}/remote"
    return f"{sshd.url}{python_of(pool, pool.subjects.wheel.version(), tmp_path, prelude)}"


@pytest.fixture
def image(pool, engine, tmp_path):
    """This machine's Python and the wheel, as a user's image has them."""
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    site = pool.subjects.cache.get(wheel(pool.subjects.wheel.version())) / "site"
    native = [python, *library.glob("lib-dynload/*.so"), *site.glob("tensorflow/libtensorflow*")]
    linked = subprocess.run(["ldd", *native], capture_output=True, text=True, check=False).stdout
    shared = {Path(name) for name in re.findall(r"(/\S+) \(0x", linked)}
    shared |= {
        p
        for s in shared
        if s.name == "libc.so.6"
        for p in s.parent.glob("lib[a-z]*.so.[0-2]")
        if re.match(r"lib(dl|rt|pthread|util|z)\.", p.name)
    }

    def wanted(member):
        is_spare = re.search(r"/(python3[.\d]*/test|site-packages|clang)$", member.name)
        return None if is_spare else member

    with tarfile.open(tmp_path / "root.tar", "w", dereference=True) as root:
        for path in python, library, *(path for path in shared if site not in path.parents):
            root.add(path, filter=wanted)
        root.add(site, "opt/site", filter=wanted)
        link = tarfile.TarInfo("opt/bin/python3")
        link.type, link.linkname = tarfile.SYMTYPE, str(python)
        root.addfile(link, io.BytesIO())
    name = f"tf-crossarch-test/own-{os.getpid()}"
    settings = ["ENV PATH=/opt/bin", "ENV PYTHONPATH=/opt/site"]
    engine.import_image_from_file(str(tmp_path / "root.tar"), name, changes=settings)
    (tmp_path / "root.tar").unlink()
    yield f"docker://{name}"
    engine.remove_image(name, force=True)


@pytest.mark.parametrize(
    "url", ["", "host", "docker://", "ssh://", "ssh://host:port", "exec:", "exec:'", "exec:no-such"]
)
def test_a_bad_url_is_bad_input(url):
    with pytest.raises(BadInputError, match="subject"):
        starter_for(url)


def test_a_python_without_tensorflow_is_explained():
    own = WorkerPool(Settings(subject=f"exec:{shlex.quote(sys.executable)} -I -S"))
    with own, pytest.raises(SetupError, match="No module named 'tensorflow'"):
        own.check_settings()


def test_an_image_is_never_pulled(engine):
    with pytest.raises(SetupError, match="docker pull tf-crossarch-test/absent"):
        starter_for("docker://tf-crossarch-test/absent")()


@pytest.mark.s390x
def test_exec_runs_scenarios(pool, tmp_path):
    python = python_of(pool, pool.subjects.wheel.version(), tmp_path)
    assert_runs_scenarios(f"exec:{shlex.quote(str(python))}", tmp_path)


@pytest.mark.s390x
def test_ssh_verifies_and_leaves_nothing_behind(pool, ssh_url, tmp_path):
    assert_verifies(pool, ssh_url, tmp_path)
    for _ in range(600):  # The far end clears up once it sees the connection close.
        if not (left := list((tmp_path / "remote").glob("staged-*"))):
            break
        time.sleep(0.1)
    assert left == []


@pytest.mark.slow
@pytest.mark.s390x
def test_ssh_runs_scenarios(ssh_url, tmp_path):
    assert_runs_scenarios(ssh_url, tmp_path)


@pytest.mark.slow
@pytest.mark.s390x
def test_an_older_release_in_another_environment(pool, tmp_path):
    url = f"exec:{shlex.quote(str(python_of(pool, '2.14.1', tmp_path)))}"
    assert assert_verifies(pool, url, tmp_path) == "2.14.1"
    assert_runs_scenarios(url, tmp_path)


@pytest.mark.slow
@pytest.mark.s390x
def test_a_local_image(pool, image, tmp_path):
    assert_verifies(pool, image, tmp_path)
    assert_runs_scenarios(image, tmp_path)
