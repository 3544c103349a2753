"""What a real pytest session leaves in the report's folder when things go wrong."""

from xml.etree import ElementTree

import hypothesis
import pytest

from harness.reports.folder import publish, read_report, report_files
from tests.reports.samples import A_REPLAY, cell, report

pytestmark = pytest.mark.s390x
SCENARIOS = """
import os, subprocess, sys
import pytest
from harness import Cases, scenario
from harness import slicing

@scenario(writers="cc", cases=lambda _: Cases(["4 -"]))
def slice_fine(trial, specs):
    trial.read([str(len(slicing.parse_specs(trial.reader, specs)))], ["1"])

@scenario(writers="cc", cases=lambda _: Cases(["4 -"]))
def slice_killed(trial, specs):
    os.kill(os.getpid(), 9)

@pytest.mark.cross_arch
def test_mine():
    assert 1 == 2

@pytest.mark.parametrize("cell", ["int32-cc-s390x-to-cc-s390x"])
def test_about_a_cell(cell):
    assert cell

@pytest.mark.cross_arch
def test_another_run_meanwhile():
    command = [sys.executable, "-m", "harness", "run", "-k", "slice_keys", "--xarch-report=out"]
    second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, "another run is writing" in second.stderr) == (2, True)
"""


@pytest.fixture
def run(pytester, pool, monkeypatch):
    pool.builds.program("cc-s390x")
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(pool.subjects.cache.root))
    pytester.makepyfile(test_own=SCENARIOS)
    file = pytester.path / "out/report.json"
    publish(file.parent, report_files(report(cell(verdict="known")), file))
    (file.parent / "replays").mkdir()
    (file.parent / "replays/int32.json").write_text(A_REPLAY)

    def run_it(*arguments):
        options = "--xarch-report=out", "--xarch-runner=qemu"
        run_it.last = pytester.runpytest_subprocess(*options, *arguments)
        return file

    return run_it


def test_a_killed_run_leaves_every_format_marked_incomplete_in_place_of_a_green_one(run):
    file = run()
    left = read_report(file)
    assert (left.complete, [c.scenario for c in left.cells]) == (False, ["slice_fine"])
    assert "INCOMPLETE" in file.with_suffix(".md").read_text()
    assert "<title>INCOMPLETE" in file.with_suffix(".html").read_text()
    assert ElementTree.parse(file.with_suffix(".xml")).getroot().get("errors") == "1"


def test_scenarios_that_cannot_be_imported_leave_the_report_incomplete(run, pytester):
    pytester.makepyfile(test_broken="import no_such_module")
    left = read_report(run("-k", "fine", "-n", "1"))
    assert (left.complete, left.counts["pass"]) == (False, 1)
    assert left.gaps == ("test_broken.py could not be collected.",)


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_a_failing_test_of_the_users_own_makes_every_format_red(run, options):
    file = run("-k", "fine or mine", *options)
    named = "test_own.py::test_mine"
    assert (run.last.ret, "RED: 1 tensor compared" in run.last.stdout.str()) == (1, True)
    assert f"{named} failed: assert 1 == 2" in run.last.stdout.str()
    assert all(named in each.read_text().replace("\\", "") for each in file.parent.glob("report.*"))
    assert not (file.parent / "replays/int32.json").exists()


@pytest.mark.parametrize(
    "arguments", [["-k", "nosuch"], ["--xarch-patch=absent"], ["--collect-only"], ["-k", "killed"]]
)
def test_a_run_with_nothing_to_report_leaves_the_folder_untouched(run, pytester, arguments):
    def contents():
        return {f: f.read_bytes() for f in (pytester.path / "out").rglob("*") if f.is_file()}

    before = contents()
    run(*arguments)
    run(*arguments, "--xarch-report=new/folder")
    assert contents() == before and len(before) == 5
    assert "killed" in arguments or not (pytester.path / "new").exists()


def test_a_second_run_on_one_folder_is_refused(run):
    left = read_report(run("-k", "fine or meanwhile"))
    assert (run.last.ret, len(left.cells), len(left.other_tests)) == (0, 1, 1)
    assert left.runs[0].hypothesis == hypothesis.__version__


@pytest.mark.parametrize("name", ["report.md", "report.json", "report.xml/inside", "replays"])
def test_a_file_of_the_users_own_is_refused_before_any_cell(run, pytester, name):
    mine = pytester.path / "docs" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("my notes")
    run("-k", "fine", "--xarch-report=docs")
    assert (run.last.ret, mine.read_text()) == (pytest.ExitCode.USAGE_ERROR, "my notes")
    assert name.partition("/")[0] in run.last.stderr.str() and "passed" not in run.last.stdout.str()


def test_a_pytest_process_that_is_killed_is_no_finding(run):
    left = read_report(run("-k", "fine or killed", "-n", "1"))
    assert (run.last.ret, left.complete, left.other_tests) == (3, False, ())
    assert "A pytest process died" in left.gaps[0]


@pytest.mark.parametrize("processes", ["0", "2"])
def test_a_test_whose_id_looks_like_a_cells_is_not_missed_as_one(run, processes):
    left = read_report(run("-k", "slice_fine or about_a_cell", "-n", processes))
    assert (run.last.ret, left.complete, left.runs[0].planned) == (0, True, 1)
