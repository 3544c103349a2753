"""The command and pytest as people use them, in real processes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.bundled import PACKAGE
from tests.end_to_end.commands import COMMAND, command
from tests.processes import INTERRUPTIBLE, descendants, eventually, is_alive

pytestmark = pytest.mark.s390x
CC_ONLY = ["-k", "xla_literal and to_proto and (int16 or int32)", "--xarch-runner=qemu"]
TOP_LEVEL = "const_saved_model[int32-tensor_content-top_level-full-amd64-to-cc-s390x]"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, pool):
    """In another project's folder, whose settings must not matter."""
    pool.builds.program("cc-s390x")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (tmp_path / "conftest.py").write_text("raise SystemExit('not ours')")
    monkeypatch.chdir(tmp_path)


def report(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


def verdicts(document):
    return {cell["id"]: cell["verdict"] for cell in document["cells"]}


def test_a_stock_run_is_green_lists_its_known_faults_and_ends_with_the_grid():
    ran = command("run", "-k", TOP_LEVEL, "--xarch-report", "out", "--hypothesis-seed=7")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "top-level-const: A top-level Const" in ran.stdout
    assert [line.split()[:2] for line in ran.stdout.splitlines() if line][-5:-2] == [
        ["writer", "full-amd64"],
        ["reader", "cc-s390x"],
        ["int32", "known"],
    ]
    document = report()
    assert (document["format"], document["complete"], document["seed"]) == (1, True, 7)
    cc = document["endpoints"]["cc-s390x"]
    assert (cc["tensorflow"], cc["machine"], cc["byteorder"]) == ("2.22.0", "s390x", "big")
    assert cc["revision"].startswith("999d49c")
    (cell,) = document["cells"]
    assert (cell["verdict"], cell["finding"]) == ("known", "top-level-const")
    assert command("replay", f"out/{cell['replay']}").returncode == 1


def test_with_the_ledger_emptied_a_failure_is_shrunk_diagnosed_and_controlled():
    Path("empty.toml").touch()
    ran = command("run", "-k", TOP_LEVEL, "--xarch-ledger", "empty.toml", "--xarch-report", "out")
    assert ran.returncode == 1
    in_order = [
        "0x04030201  67305985   0x01020304  16909060",
        "the reader, cc-s390x",
        "not swapped",
        "passes amd64 to amd64",
        "tf-crossarch replay",
    ]
    places = [ran.stdout.index(text) for text in in_order]
    assert places == sorted(places)


def test_a_run_that_judges_nothing_is_red_and_does_not_exit_0():
    cells = "checkpoint_tensors and uint32 and v1- and cc-s390x-to-cc-s390x"
    ran = command("run", "-k", cells)
    assert (ran.returncode, "RED: 0 tensors" in ran.stdout) == (3, True)
    pytest_itself = [sys.executable, "-m", "pytest", "scenarios", "-k", cells]
    assert subprocess.run(pytest_itself, cwd=PACKAGE.parent, check=False).returncode == 1


def test_shards_and_xdist_together_run_each_cell_once():
    whole = json.loads(command("run", "--json", *CC_ONLY).stdout)
    for shard in "12":
        arguments = ["-n", "2", f"--xarch-shard={shard}/2", f"--xarch-report={shard}"]
        assert command("run", *CC_ONLY, *arguments).returncode == 0
    first, second = verdicts(report("1")), verdicts(report("2"))
    assert (len(first), len(second)) == (2, 2)
    assert first | second == verdicts(whole)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--xarch-profile=slow"], 2, "invalid choice: 'slow'"),
        (["--xarch-shard=3/2"], 2, "is not I/N"),
        (["--xarch-tf-version=latest!"], 2, "no TensorFlow version"),
        (["--xarch-tf-version=2.9.0"], 2, "too old"),
        (["--xarch-cc=absent"], 2, "there is no C++ tree"),
        (["--xarch-cc=."], 2, "is not TensorFlow's source"),
        (["--xarch-cc=conftest.py"], 2, "could not unpack conftest.py"),
        (["--xarch-patch=absent.diff"], 2, "cannot read the patch"),
        (["--xarch-ledger=conftest.py"], 2, "cannot use the ledger"),
        (["--xarch-report=conftest.py/out"], 2, "cannot write"),
        (["--xarch-runner=docker"], 3, "could not reach a Docker engine"),
        (["-k", "no_such_cell"], 2, "deselected"),
    ],
)
def test_bad_input_is_an_error_that_names_its_cause(tmp_path, arguments, status, message):
    ran = command("run", *arguments, DOCKER_HOST=f"unix://{tmp_path}/no-engine")
    assert (ran.returncode, message in ran.stdout + ran.stderr) == (status, True), ran.stderr


def test_a_set_up_that_fails_stops_the_run_with_an_error(tmp_path):
    nowhere = {
        "TF_CROSSARCH_CACHE": str(tmp_path / "cache"),
        "TF_CROSSARCH_DEBIAN_MIRROR": "copy:/absent",
    }
    ran = command("run", "-k", "slice_keys or slice_specs", "--xarch-report=out", **nowhere)
    assert ran.returncode == 3
    assert "TF_CROSSARCH_DEBIAN_MIRROR" in ran.stdout
    assert (report()["complete"], list(verdicts(report()).values())) == (False, ["error"])


@pytest.mark.parametrize(
    ("send", "ending", "options"),
    [
        (os.kill, signal.SIGKILL, []),
        (os.kill, signal.SIGINT, []),
        (os.killpg, signal.SIGINT, ["-n2"]),
        (os.kill, signal.SIGKILL, ["-n2"]),
    ],
    ids=["SIGKILL", "SIGINT to the command alone", "SIGINT -n2", "SIGKILL -n2"],
)
def test_a_run_that_is_ended_leaves_an_incomplete_report_and_no_process(send, ending, options):
    arguments = ["run", "-k", "xla_const_kernel", "--xarch-profile=nightly", "--xarch-report=out"]
    run = subprocess.Popen(
        [*INTERRUPTIBLE, *COMMAND, *arguments, "--xarch-runner=qemu", *options],
        stdout=subprocess.DEVNULL,
        process_group=0,
    )
    eventually(lambda: Path("out/report.json").exists() and report()["cells"])
    workers = descendants(run.pid)
    send(run.pid, ending)
    assert run.wait() != 0
    eventually(lambda: not any(map(is_alive, workers)))
    assert len(workers) >= 2
    assert report()["complete"] is False


@pytest.mark.parametrize("moment", ["as pytest starts", "among the cells"])
@pytest.mark.parametrize(
    ("send", "ending", "options"),
    [
        (os.killpg, signal.SIGINT, []),
        (os.killpg, signal.SIGINT, ["-n2"]),
        (os.kill, signal.SIGTERM, []),
        (os.killpg, signal.SIGTERM, ["-n2"]),
        (os.killpg, signal.SIGHUP, ["-n2"]),
    ],
    ids=["Ctrl-C", "Ctrl-C -n2", "SIGTERM", "SIGTERM to all -n2", "SIGHUP -n2"],
)
def test_a_stopped_run_says_one_line_and_leaves_nothing(tmp_path, send, ending, options, moment):
    (tmp_path / "temporary").mkdir()
    arguments = ["run", "-k", "xla_const_kernel", "--xarch-profile=nightly", "--xarch-report=out"]
    run = subprocess.Popen(
        [*INTERRUPTIBLE, *COMMAND, *arguments, "--xarch-runner=qemu", *options],
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    eventually(
        Path("out/report.json").exists if "cells" in moment else lambda: descendants(run.pid)
    )
    workers = descendants(run.pid)
    send(run.pid, ending)
    printed, said = run.communicate()
    assert (run.returncode, said) == (128 + ending, "tf-crossarch: interrupted\n")
    assert "Traceback" not in printed and "INTERNALERROR" not in printed
    eventually(lambda: not any(map(is_alive, workers)))
    assert list((tmp_path / "temporary").iterdir()) == []


DROPS_A_CTRL_C = """
import signal

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def pytest_runtest_call():
    Finalized()
"""


def test_a_ctrl_c_that_python_drops_still_stops_the_run():
    Path("dropping.py").write_text(DROPS_A_CTRL_C)
    arguments = ["run", *CC_ONLY, "-p", "dropping", "--xarch-report=out"]
    env = os.environ | {"PYTHONPATH": str(Path.cwd())}
    ran = subprocess.run(
        [*INTERRUPTIBLE, *COMMAND, *arguments], env=env, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in ran.stdout + ran.stderr
    assert (ran.returncode, report()["complete"], len(report()["cells"])) == (3, False, 1)


@pytest.mark.parametrize(
    "route", ["full-amd64-to-cc-s390x", "py-s390x-to-full-amd64", "cc-s390x-to-cc-s390x"]
)
def test_a_disk_that_fills_under_a_worker_is_an_error(tmp_path, lacking, route):
    small = tmp_path / "small"
    small.mkdir()
    mount = 'mount -t tmpfs -o size=128k none "$TMPDIR" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    env = os.environ | {"TMPDIR": str(small)}
    if subprocess.run([*on_small_disk, "true"], env=env, check=False).returncode:
        lacking("a mount namespace")
    cells = f"(const_large[int64- or checkpoint_large[int64-v2-) and {route}"
    arguments = ["run", "-k", cells, "--xarch-runner=qemu", "--xarch-report=out"]
    ran = subprocess.run([*on_small_disk, *COMMAND, *arguments], env=env, check=False)
    assert (ran.returncode, set(verdicts(report()).values())) == (3, {"error"})
    assert all("No space left" in cell["reason"] for cell in report()["cells"])


def test_doctor_and_source_describe_the_cache():
    items = {
        item["name"]: item["state"]
        for item in json.loads(command("doctor", "--json").stdout)["items"]
    }
    assert (items["cc-s390x"], items["git"]) == ("ok", "ok")
    for subject, file in ("cc", "cc/saved_model/reader.cc"), ("py", "python/saved_model/load.py"):
        assert Path(command("source", subject).stdout.strip(), "tensorflow", file).is_file()


def test_doctor_names_a_problem_and_its_remedy(tmp_path):
    ran = command("doctor", TF_CROSSARCH_DEBIAN_KEYRING="/absent", TF_CROSSARCH_CACHE=str(tmp_path))
    assert ran.returncode == 3
    assert "/absent, which is no file: unset it" in ran.stdout


@pytest.mark.parametrize(
    "names",
    [["cc-odd-count-*"], pytest.param(["cc-xla-splat-*", "py-high-rank"], marks=pytest.mark.slow)],
    ids=" ".join,
)
def test_mutants_are_caught(names):
    ran = command("mutants", *names, "--json")
    assert (ran.returncode, json.loads(ran.stdout)["caught"]) == (0, len(names)), ran.stderr


OWN_TESTS = """
import sys

import pytest
from hypothesis import given, settings

from harness import saved_models, strategies

@pytest.mark.cross_arch
@settings(deadline=None, max_examples=3)
@given(strategies.tensors("float32", strategies.shapes(min_side=1)))
def test_mine(xarch, tensor):
    model = saved_models.save(xarch["full-amd64"], [tensor], "tensor_content", "function")
    assert saved_models.load(xarch["cc-s390x"], model) == [tensor]
    assert "tensorflow" not in sys.modules
"""
OTHER_TESTS = """
import sys

def test_other():
    assert not {"tensorflow", "numpy", "docker", "harness.engine"} & set(sys.modules)
"""


@pytest.mark.parametrize(
    "tests", [OWN_TESTS, OTHER_TESTS], ids=["own cross_arch test", "other tests"]
)
def test_the_plugin_in_another_project(tmp_path, tests):
    project = tmp_path / "project"
    project.mkdir()
    (project / "pytest.ini").write_text("[pytest]\naddopts = --strict-markers\n")
    (project / "test_it.py").write_text(tests)
    env = os.environ | (
        {"TF_CROSSARCH_CACHE": str(project / "cache")} if tests is OTHER_TESTS else {}
    )
    ran = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=project,
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "1 passed" in ran.stdout, ran.stdout
    assert not (project / "cache").exists()
