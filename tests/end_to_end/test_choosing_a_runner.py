"""What `auto` does with an engine that cannot serve."""

import sys

import pytest

from harness.errors import SetupError
from harness.runners import containers
from harness.runners.choice import choose_runner
from harness.runners.images import Image
from harness.values.architectures import S390X

pytestmark = pytest.mark.s390x


def assert_falls_back(cache, caplog, cause):
    with caplog.at_level("INFO", "harness.progress"):
        assert choose_runner(cache, "auto", S390X).name == "qemu"
    assert cause in caplog.text
    with pytest.raises(SetupError, match=cause):
        choose_runner(cache, "docker", S390X)


def test_an_engine_that_runs_our_image_is_taken(pool, engine):
    assert choose_runner(pool.subjects.cache, "auto", S390X).name == "docker"


def test_an_engine_on_another_cpu(pool, engine, monkeypatch, caplog):
    monkeypatch.setattr(type(engine), "version", lambda *_, **__: {"Arch": "arm64"})
    monkeypatch.setattr(containers, "connect", lambda: engine)
    assert_falls_back(pool.subjects.cache, caplog, "runs on arm64")


def test_an_engine_that_cannot_start_our_image(pool, engine, monkeypatch, caplog, tmp_path):
    without_qemu = Image.of("empty", {"qemu": tmp_path})
    monkeypatch.setattr(Image, "of", lambda *_: without_qemu)
    assert_falls_back(pool.subjects.cache, caplog, "cannot run our image")
    engine.remove_image(without_qemu.tag, force=True)


def test_an_engine_over_ssh_says_what_it_lacks(pool, monkeypatch, caplog):
    monkeypatch.setenv("DOCKER_HOST", "ssh://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "paramiko", None)
    assert_falls_back(pool.subjects.cache, caplog, "pip install paramiko")
