"""What a real pytest session leaves in the report's folder when things go wrong."""

from xml.etree import ElementTree

import pytest

from harness.reports.folder import publish, read_report, report_files
from tests.reports.samples import cell, report

pytestmark = pytest.mark.s390x
SCENARIOS = """
import os
from harness.engine.scenario import Cases, scenario
from harness.operations import slicing

@scenario(writers="cc", cases=lambda _: Cases(["4 -"]))
def slice_fine(trial, specs):
    trial.read([str(len(slicing.parse_specs(trial.reader, specs)))], ["1"])

@scenario(writers="cc", cases=lambda _: Cases(["4 -"]))
def slice_killed(trial, specs):
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def run(pytester, pool, monkeypatch):
    pool.subjects.program("cc-s390x")
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(pool.subjects.cache.root))
    pytester.makepyfile(test_own=SCENARIOS)
    file = pytester.path / "out/report.json"
    publish(file.parent, report_files(report(cell()), file))

    def run_it(*arguments):
        pytester.runpytest_subprocess("--xarch-report=out", "--xarch-runner=qemu", *arguments)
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
