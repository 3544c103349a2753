"""What each released main stored still opens, and what it documented still runs."""

import functools
import importlib
import json
import re
import shutil
from pathlib import Path

import pytest

import harness
from harness.cli import main
from harness.engine.ledger_words import read_ledger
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


def test_each_name_is_at_its_path_and_in_harness_itself(release):
    for module, name in map(str.split, (release / "names.txt").read_text().splitlines()):
        first, *rest = name.split(".")
        found = getattr(__import__(module, fromlist=[first]), first)
        assert found is getattr(importlib.import_module("harness"), first)
        assert functools.reduce(getattr, rest, found) is not None
        assert first in harness.__all__


@pytest.mark.s390x
def test_the_documented_examples_run(release, pool, pytester, monkeypatch):
    monkeypatch.setenv("TF_CROSSARCH_CACHE", str(pool.subjects.cache.root))
    examples = re.findall(r"```python\n(.*?)```", (release / "examples.md").read_text(), re.DOTALL)
    pytester.makepyfile(**{f"test_{at}": text for at, text in enumerate(examples)})
    ran = pytester.runpytest_subprocess("--xarch-runner=qemu", "-k", "crosses or [int32")
    ran.assert_outcomes(passed=4)
    assert "GREEN" in ran.stdout.str()
