"""Every format, and the exit status, agree on the colour of a run."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.reports import terminal
from harness.reports.colour import colour_of
from harness.reports.comparison import colour_beside, compare
from harness.reports.folder import report_files
from harness.reports.model import OtherTest
from tests.reports.samples import cell, report

GREEN = report(cell())
FAILED_TEST = OtherTest(id="test_own.py::test_mine", failure="assert 1 == 2")


@pytest.mark.parametrize(
    ("made", "baseline", "name", "status"),
    [
        (GREEN, None, "GREEN", 0),
        (report(cell(verdict="known", cases=0, cases_stopped=3)), None, "GREEN", 0),
        (report(cell(verdict="unsupported")), None, "RED", 3),
        (report(cell(), cell("int64", "error")), None, "RED", 3),
        (report(cell(), cell("int64", "fixed")), None, "RED", 1),
        (replace(GREEN, other_tests=(FAILED_TEST,)), None, "RED", 1),
        (GREEN, report(cell(), cell("int64")), "RED", 1),
        (report(cell(), complete=False), None, "INCOMPLETE", 3),
        (report(cell(verdict="fail"), complete=False), None, "INCOMPLETE", 1),
    ],
)
def test_all_formats_have_one_colour(made, baseline, name, status):
    comparison = baseline and compare(baseline, made)
    files = {f.suffix: t for f, t in report_files(made, Path("r.json"), comparison).items()}
    junit = ElementTree.fromstring(files[".xml"])
    assert colour_beside(made, comparison).exit_status == status
    assert re.findall(r"^([A-Z]+): ", terminal.render(made, comparison), re.MULTILINE) == [name]
    assert files[".md"].startswith(f"# tf-crossarch: {name}\n")
    assert f"<title>{name}:" in files[".html"]
    assert json.loads(files[".json"])["colour"] == name
    assert (junit.get("failures") == junit.get("errors") == "0") == (name == "GREEN")


def test_a_test_that_newly_fails_is_a_regression():
    red = replace(GREEN, other_tests=(FAILED_TEST,))
    assert (compare(GREEN, red).is_regression, compare(red, red).is_regression) == (True, False)
    assert colour_of(red).reasons == ("test_own.py::test_mine failed: assert 1 == 2",)


def test_cases_that_ended_in_a_known_refusal_are_counted_apart():
    text = terminal.render(report(cell(verdict="known", cases_stopped=3)))
    assert "5 tensors compared in 1 cell (1 known); 3 more ended in a refusal or a crash" in text
