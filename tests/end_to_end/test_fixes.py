"""Our fixes fix their faults, and break nothing. The night runs these."""

import json
from dataclasses import replace

import pytest

from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.explaining.occurrences import cells_with
from harness.judging.ledger import Ledger
from harness.patches.edit_rules import FIXES, originals_of
from harness.values.cells import Verdict
from tests.end_to_end.commands import command

pytestmark = pytest.mark.s390x
LEDGER = Ledger.read()
WITH_FIXES = [name for name, fix in FIXES.items() if fix.edits]


def is_in_the_wheels_native_code(finding, cell_id):
    """No patch reaches that."""
    return finding == "float8-checkpoint-refused" and cell_id.endswith("full-amd64]")


def assert_fixed(name, results):
    assert any(result.verdict is Verdict.FIXED for result in results), "no cell showed it fixed"
    for result in results:
        assert result.verdict not in (Verdict.FAIL, Verdict.ERROR), result
        assert name not in result.known_faults or is_in_the_wheels_native_code(name, result.id)


def test_a_fix_for_which_no_cell_ran_is_not_shown_to_fix():
    with pytest.raises(AssertionError, match="no cell"):
        assert_fixed(WITH_FIXES[0], [])


@pytest.mark.slow
@pytest.mark.parametrize("tree", ["pinned", "newest"])
def test_all_of_them_together(tree, tmp_path):
    (tmp_path / "all.diff").write_text(command("patch", "all", "--cc=pinned").stdout)
    options = f"--patch={tmp_path / 'all.diff'}", f"--cc={tree}", f"--xarch-report={tmp_path}"
    ran = command("prove", *options, "--xarch-runner=qemu", "-n", "auto")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    after = json.loads((tmp_path / "after/report.json").read_text())["cells"]
    in_all = {name for name in WITH_FIXES if not FIXES[name].fails_tests}
    left = {(name, cell["id"]) for cell in after for name in {*cell["known_faults"]} & in_all}
    assert not [pair for pair in left if not is_in_the_wheels_native_code(*pair)]


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_FIXES)
def test_one_alone(pool, name):
    patch = FIXES[name].as_patch(originals_of(pool.subjects))
    with WorkerPool(replace(pool.settings, patches=(patch,), cc="pinned")) as patched:
        runner = CellRunner(patched, LEDGER, PROFILES["quick"], 1, use_control=False)
        results = [runner.run(*each).result for each in cells_with(pool, LEDGER.findings[name])]
    assert_fixed(name, results)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "case"),
    [
        ("lite-bitcast", 2, "BitcastOpModel.BitcastUInt32Toint16"),
        ("lite-lsh-native-bytes", 3, "LSHProjectionOpTest2.Dense1DInputs"),
        ("fingerprint-native-bytes", 1, "FingerprintOpTest.CompareBytesAndString"),
    ],
)
def test_one_that_tensorflows_own_test_rejects_is_not_proved(name, count, case, tmp_path):
    (tmp_path / "fix.diff").write_text(command("patch", name).stdout)
    options = f"--patch={tmp_path / 'fix.diff'}", "--xarch-runner=qemu", "--json"
    ran = command("prove", *options, "-k", FIXES[name].fails_tests)
    broken = [each["case"] for each in json.loads(ran.stdout)["broken_cases"]]
    assert (ran.returncode, len(broken), case in broken) == (1, count, True), broken
