"""What each released main stored still opens, and what it documented still runs."""

import functools
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.cli import main
from harness.engine.ledger_names import read_ledger
from harness.reports.colour import colour_of
from harness.reports.folder import read_report
from harness.reports.nights import Night
from harness.reports.schema import report_schema
from harness.reports.storage import to_json

RELEASES = [path.parent for path in Path(__file__).parent.glob("*/names.txt")]
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_report_opens_whole(release):
    import jsonschema

    stored = json.loads((release / "night/report.json").read_text())
    report = read_report(release / "night")
    assert holds(json.loads(to_json(report)), stored)
    assert colour_of(report).is_green
    jsonschema.validate(stored, report_schema())


def test_a_night_is_the_baseline_and_the_trend_of_the_next(release, tmp_path):
    tonight = (release / "night/report.json").read_text().replace('"seed": 2', '"seed": 3')
    (tmp_path / "jobs/job").mkdir(parents=True)
    (tmp_path / "jobs/job/report.json").write_text(tonight)
    _, comparison = Night(tmp_path).publish(["job"], release / "night")
    assert not comparison.is_regression
    assert len(json.loads((tmp_path / "trend.json").read_text())["points"]) == 2
    assert len(read_report(release / "night/baseline.json").cells) == 3


def test_a_ledger_opens_whole(release):
    ledger, text = read_ledger(release / "ledger.toml"), (release / "ledger.toml").read_text()
    assert list(ledger.findings) == re.findall(r'^id = "(.*)"', text, re.MULTILINE)
    assert sum(len(each.predictions) for each in ledger.findings.values()) == text.count(".seen]]")
    (former,) = ledger.findings["bfloat16-constant-content"].predictions
    assert former.anomaly_kind == "stored_as"


@pytest.mark.s390x
@pytest.mark.parametrize(
    "tree", [["--cc=pinned"], pytest.param([], marks=pytest.mark.slow)], ids=str
)
def test_a_replay_file_shows_its_fault(release, tmp_path, capsys, tree):
    file = shutil.copy(release / "replay.json", tmp_path)
    assert main(["replay", file, "--runner=qemu", *tree]) == 1
    assert "still fails (verdict known, known fault top-level-const)" in capsys.readouterr().out


def test_each_documented_name_is_in_harness_itself(release):
    for name in (release / "names.txt").read_text().split():
        assert functools.reduce(getattr, name.split("."), harness) is not None
        assert name.partition(".")[0] in harness.__all__


def test_a_failure_is_the_same_one_whether_or_not_its_cause_has_an_id(release):
    (old,) = (cell for cell in read_report(release / "night").cells if cell.problem)
    reworded = replace(old.problem.difference, cause="in other words", cause_id="unswapped")
    assert old.problem.difference.cause_id is None
    assert replace(old, problem=replace(old.problem, difference=reworded)).symptom == old.symptom


@pytest.mark.s390x
def test_the_documented_examples_run(release, pool, pytester, monkeypatch):
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(pool.subjects.cache.root))
    examples = re.findall(r"```python\n(.*?)```", (release / "examples.md").read_text(), re.DOTALL)
    upgraded = (re.sub(r"from harness\.\S+", "from harness", text) for text in examples)
    pytester.makepyfile(**{f"test_{at}": text for at, text in enumerate(upgraded)})
    ran = pytester.runpytest_subprocess("--xarch-runner=qemu", "-k", "crosses or [int32")
    ran.assert_outcomes(passed=4)
    assert "GREEN" in ran.stdout.str()
