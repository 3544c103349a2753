"""A kind of cell is one module, and all else is done for it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness.bundled import PACKAGE
from harness.engine.scenario import bundled_scenarios
from harness.patches.edit_rules import Change, Edit, originals_of
from harness.reports.folder import read_report
from tests.end_to_end.commands import command

SMALL, LARGE = (f"toy_numbers[{bits}_bits-cc-s390x-to-cc-s390x]" for bits in (8, 48))
TOY = ("test_toy.py", "-k", "toy_numbers", "--xarch-runner=qemu")
LOSES_HIGH_BITS = Edit(
    "core/lib/strings/ordered_code.cc",
    r"StoreBigEndian64\((.*), val\)",
    r"StoreBigEndian64(\1, val & 0xffffffff)",
    after="::WriteSignedNumIncreasing",
)


@pytest.fixture
def with_the_toy(pool, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("toy.py"), tmp_path / "test_toy.py")
    patch = Change("mine", "", (LOSES_HIGH_BITS,)).as_patch(originals_of(pool.subjects))
    (tmp_path / "my.diff").write_text(patch.text)
    monkeypatch.chdir(tmp_path)


def verdicts(folder):
    return {cell.id: cell.verdict for cell in read_report(Path(folder)).cells}


@pytest.mark.s390x
@pytest.mark.usefixtures("with_the_toy")
class TestTheToy:
    def test_is_selected_sharded_and_reported(self):
        for shard in "12":
            options = f"--xarch-shard={shard}/2", f"--xarch-report={shard}"
            assert command("run", *TOY, *options, "-n", "1").returncode == 0
        assert (verdicts("1"), verdicts("2")) == ({LARGE: "pass"}, {SMALL: "pass"})
        assert command("report", "merge", "1", "2", "-o", "all/report.json").returncode == 0
        assert all(
            "toy_numbers" in Path("all", f).read_text() for f in ("report.html", "report.xml")
        )

    def test_has_its_failure_shrunk_controlled_and_replayed(self):
        assert command("run", *TOY, "--xarch-patch=my.diff", "--xarch-report=out").returncode == 1
        assert verdicts("out") == {SMALL: "pass", LARGE: "fail"}
        (failed,) = (cell for cell in read_report(Path("out")).cells if cell.problem)
        assert 2**32 <= int(failed.problem.case) < 2**33
        assert failed.problem.control.outcome == "fails"
        replay = "replay", f"out/{failed.replay}", "--scenarios=test_toy.py", "--runner=qemu"
        assert (command(*replay).returncode, command(*replay, "--no-patch").returncode) == (1, 0)

    def test_serves_in_a_proof(self):
        ran = command("prove", "--patch=my.diff", *TOY, "--json")
        assert ran.returncode == 1, ran.stderr
        proof = json.loads(ran.stdout)
        assert {each["run"]: each["example"] for each in proof["broken"]}["after"] == LARGE
        assert proof["coverage"][0]["ran"]["cc-s390x"]


def test_nothing_outside_a_kinds_module_names_its_class():
    kinds = {type(scenario) for scenario in bundled_scenarios().values()}
    assert len(kinds) >= 2
    for kind in kinds:
        own = PACKAGE.parent.joinpath(*kind.__module__.split("."))
        others = (f for f in PACKAGE.rglob("*.py") if own not in (f.with_suffix(""), f.parent))
        named = re.compile(rf"\b{kind.__name__}\b")
        assert [file for file in others if named.search(file.read_text())] == []
