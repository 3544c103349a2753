"""`explain`, whose reproducers really run: on s390x where a subject can, and on amd64."""

import json
import re

import pytest

from harness.explaining.bug_report import BugReport
from harness.explaining.occurrences import smallest_occurrence_of
from harness.fixes.catalogue import FIXES
from harness.judging.ledger import Ledger
from harness.patches.edit_rules import MUTANTS, originals_of
from tests.end_to_end.commands import command

pytestmark = pytest.mark.s390x
LEDGER = Ledger.read()
ONE_FOR_EACH_SUBJECT = "top-level-const", "write-graph-changes-argument", "lite-buffer-loader"
# Only Python has these, and only with its native runtime, which s390x lacks here.
NOT_RUN_ON_S390X = {"captured-quantized-const", "second-load-graph", "tf1-builder", "tf1-load"}


@pytest.mark.parametrize(
    "name",
    [
        n if n in ONE_FOR_EACH_SUBJECT else pytest.param(n, marks=pytest.mark.slow)
        for n, finding in LEDGER.findings.items()
        if any(each.filters["scenario"] != ["upstream_test"] for each in finding.predictions)
    ],
)
def test_an_entry_has_a_reproducer_that_fails_where_it_is(pool, name):
    finding = LEDGER.findings[name]
    with smallest_occurrence_of(pool.settings, LEDGER, finding) as occurrence:
        report = BugReport.of(occurrence)
        text = report.files()["README.md"].decode()
    assert report.tries
    if finding.byte_order:
        assert report.control.outcome == "passes"
        assert report.is_from_the_fix or not any(each.on_amd64.has_failed for each in report.tries)
    assert report.is_from_the_fix == (name in FIXES)
    assert ("TensorFlow intends this" in text) == bool(finding.intended)
    was_seen = any(each.at_fault and each.at_fault.has_failed for each in report.tries)
    assert was_seen or name in NOT_RUN_ON_S390X or finding.is_limit
    assert ("was not run on s390x" in text) == any(not each.at_fault for each in report.tries)
    if "`fix.diff`" in text:
        assert all(" ".join(each.stored.split()) in text for each in FIXES[name].with_those_needed)
    assert finding.is_limit or re.search(r"`(tensorflow|third_party)/\S+:\d+`", text)


def test_a_new_failure_in_a_kernel(pool, tmp_path):
    patch, run = tmp_path / "mine.diff", tmp_path / "run"
    patch.write_text(MUTANTS["kernel-roll-shift"].as_patch(originals_of(pool.subjects)).text)
    options = f"--xarch-patch={patch}", f"--xarch-report={run}", "--xarch-runner=qemu"
    assert command("run", "-k", "Roll-", "--hypothesis-seed=1", *options).returncode == 1
    (replay,) = run.rglob("kernel_*.json")
    ran = command("explain", replay, "-o", tmp_path / "bug", "--runner=qemu", "--json")
    assert json.loads(ran.stdout)["reproducers"] == [
        {"file": "reproducer.py", "fails_at_fault": None, "fails_on_amd64": False},
        {"file": "reproducer.cc", "fails_at_fault": True, "fails_on_amd64": False},
    ], ran.stderr
    assert "roll_op.cc" in (tmp_path / "bug/README.md").read_text()
    assert "tf.raw_ops.Roll(" in (tmp_path / "bug/reproducer.py").read_text()


def test_bad_input_is_named_and_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine").write_text("kept")
    for arguments, cause in (
        (["top-level-const", "-o", tmp_path], "is there already"),
        (["top-level", "-o", tmp_path / "out"], "The ids are: top-level-const"),
        (["xla-int4-odd-count", "--cc=pinned", "-o", tmp_path / "out"], "master of 2026-05-18"),
    ):
        ran = command("explain", *arguments)
        assert (ran.returncode, cause in ran.stderr) == (2, True), ran.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
