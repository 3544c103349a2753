"""Our fixes fix their faults, their tests show it, and they break nothing. The night runs these."""

import json
from dataclasses import replace

import pytest

from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.explaining.fix_tests import cpp_ending, python_endings, tried_tests
from harness.explaining.occurrences import cells_with
from harness.fixes.catalogue import COMMITS, FIXES
from harness.fixes.drafts import Draft, fix_for, patch_of
from harness.judging.ledger import Ledger
from harness.patches.edit_rules import Change, Edit, originals_of
from harness.values.cells import Verdict
from tests.end_to_end.commands import command
from tests.end_to_end.test_judging_rules import run

pytestmark = pytest.mark.s390x
LEDGER = Ledger.read()
EACH_COMMIT = pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit.mends[0])
# Only the wheel's native code shows these, and no patch reaches that.
IN_GRAPPLER = {"short-list-zeroed", "negative-zeros-lost"}


def is_out_of_reach(finding, cell_id):
    is_read_by_the_wheel = cell_id.endswith("full-amd64]")
    return is_read_by_the_wheel and finding in ("float8-checkpoint-refused", *IN_GRAPPLER)


def assert_fixed(name, results):
    assert any(result.verdict is Verdict.FIXED for result in results), "no cell showed it fixed"
    for result in results:
        assert result.verdict not in (Verdict.FAIL, Verdict.ERROR), result
        assert name not in result.known_faults or is_out_of_reach(name, result.id)


def patched(pool, patch):
    return WorkerPool(replace(pool.settings, patches=(patch,), cc="pinned"))


def test_a_fix_for_which_no_cell_ran_is_not_shown_to_fix():
    with pytest.raises(AssertionError, match="no cell"):
        assert_fixed("top-level-const", [])


@pytest.mark.slow
@pytest.mark.parametrize("tree", ["pinned", "newest"])
def test_the_series_is_proved(tree, tmp_path):
    command("patch", "all", f"--cc={tree}", f"--series={tmp_path / 'series'}")
    options = [f"--patch={file}" for file in sorted(tmp_path.glob("series/*/*.patch"))]
    options += f"--cc={tree}", f"--xarch-report={tmp_path / 'runs'}", "--xarch-runner=qemu"
    ran = command("prove", *options, "-n", "auto")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    after = json.loads((tmp_path / "runs/after/report.json").read_text())["cells"]
    left = {(name, cell["id"]) for cell in after for name in {*cell["known_faults"]} & {*FIXES}}
    assert not [pair for pair in left if not is_out_of_reach(*pair)]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(FIXES.keys() - IN_GRAPPLER))
def test_one_alone(pool, name):
    with patched(pool, fix_for(pool.subjects, FIXES[name])) as fixed:
        runner = CellRunner(fixed, LEDGER, PROFILES["quick"], 1, use_control=False)
        results = [runner.run(*each).result for each in cells_with(pool, LEDGER.findings[name])]
    assert_fixed(name, results)


@pytest.mark.slow
@EACH_COMMIT
def test_its_tests_fail_without_it_and_pass_with_it(pool, commit):
    def failures(patch):
        with patched(pool, patch) as own:
            for test in commit.tests:
                if test.is_python:
                    there, here = python_endings(own, test)
                    endings = [here] if test.needs_native_code else [there, here]
                else:
                    endings = [cpp_ending(own, test, test.path)]
                assert all(endings), f"{test.path} did not run"
                yield from (ending.has_failed and ending.output for ending in endings)

    draft = Draft(pool.subjects)
    for each in commit.with_those_needed:
        draft.apply(each, only_tests=each == commit)
    assert all(failures(draft.as_patch("tests")))
    assert not [*filter(None, failures(patch_of(pool.subjects, "fix", commit.with_those_needed)))]


@pytest.mark.slow
@EACH_COMMIT
def test_its_tests_stand_alone_and_fail_on_amd64_if_its_message_says_so(pool, commit):
    tries = [*tried_tests(pool, commit)]
    assert all(each.at_fault is None or each.at_fault.has_failed for each in tries)
    on_amd64 = sorted(each.on_amd64.has_failed for each in tries)
    assert on_amd64 == sorted(test.fails_on_amd64 for test in commit.tests)


@pytest.mark.slow
def test_a_fix_that_tensorflows_own_test_rejects_is_not_proved(pool, tmp_path):
    reverse = (
        "for (size_t i = 0; i < seed_size / 2; ++i) std::swap(key[i], key[seed_size - 1 - i]);"
    )
    edit = Edit(
        "lite/kernels/lsh_projection.cc",
        r"^ +memcpy\(key.get\(\) \+.*\n",
        rf"\g<0>#ifdef __s390x__\n{reverse}\n#endif\n",
    )
    (tmp_path / "fix.diff").write_text(
        Change("mine", "", (edit,)).as_patch(originals_of(pool.subjects)).text
    )
    options = f"--patch={tmp_path / 'fix.diff'}", "--xarch-runner=qemu", "--json"
    ran = command("prove", *options, "-k", "lsh_projection_test")
    broken = [each["case"] for each in json.loads(ran.stdout)["broken_cases"]]
    assert (ran.returncode, "LSHProjectionOpTest2.Dense1DInputs" in broken) == (1, True), broken


def test_a_loader_that_swaps_what_its_callers_write_back_is_caught(pool):
    swap = 'saved_model_utils.swap_function_tensor_content(g, "little", "big")'
    edit = Edit(
        "python/saved_model/loader_impl.py",
        r"^( +)self._saved_model = .*\n",
        rf"\g<0>\1[{swap} for g in self._saved_model.meta_graphs]\n",
    )
    cell = "const_edited_model[int32-tensor_content-function-function_alias-full-amd64-to-py-s390x]"
    with patched(pool, Change("mine", "", (edit,)).as_patch(originals_of(pool.subjects))) as own:
        assert run(own, cell).result.verdict is Verdict.FAIL
