"""TensorFlow's own tests as cells, shown on test files of ours that end in every way."""

import difflib
import json
import os
import shutil
from dataclasses import replace

import pytest

from harness.cpp.contents import Contents
from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_scenarios
from harness.errors import Lack
from harness.judging.ledger import Ledger
from harness.kinds.upstream_tests.running import endpoint_for
from harness.patches.diffs import Patch
from harness.patches.edit_rules import Change, Edit, originals_of
from harness.values.cells import Cell, Verdict
from tests.end_to_end.commands import command

pytestmark = pytest.mark.s390x
MINE = "tensorflow/lite/mine_test.cc"
EVERY_ENDING = """
#include <gtest/gtest.h>
#include <unistd.h>
TEST(Mine, Passes) {}
TEST(Mine, Crashes) { puts("last words"); fflush(stdout); abort(); }
TEST(Mine, AssumesLittleEndian) { int one = 1; EXPECT_EQ(*reinterpret_cast<char*>(&one), 1); }
TEST(Mine, Hangs) { pause(); }
TEST(Mine, Exits) { exit(0); }
TEST(Mine, Skips) { GTEST_SKIP(); }
TEST(Mine, NeedsData) { FAIL() << "cannot open tensorflow/lite/testdata/x.bin"; }
TEST(Mine, DISABLED_Never) { FAIL(); }
struct BadSetUp : testing::Test { static void SetUpTestSuite() { FAIL(); } };
TEST_F(BadSetUp, Case) {}
TEST(Mine, Dies) { EXPECT_DEATH(abort(), ""); }
static auto* odd = testing::RegisterTest("Mine", "Odd:Na-me", 0, 0, "", 0,
                                         []() -> testing::Test* { return new Mine_Passes_Test; });
TEST(Last, Passes) {}
int main() { return 0; }
"""
LEDGER = """
[[fault]]
id = "mine"
title = "Mine"
function = "f"
[[fault.seen]]
subject = "lite"
versions = ">=2"
side = "reader"
scenario = "upstream_test"
test_file = "{}"
call = '{}'
assertion = '{}'
"""


def adding(text):
    lines = difflib.unified_diff([], text.splitlines(keepends=True), "/dev/null", f"b/{MINE}")
    return Patch("mine.diff", "".join(lines))


def with_the_test(pool, text, **settings):
    return WorkerPool(replace(pool.settings, patches=(adding(text),), **settings))


def judged(pool, test=MINE, cases=None, ledger=None):
    on = endpoint_for(test)
    cell = Cell(scenario="upstream_test", test_file=test, writer=on, reader=on)
    runner = CellRunner(pool, ledger or Ledger.read(), PROFILES["quick"], 1, use_control=False)
    scenario = bundled_scenarios()["upstream_test"]
    return (runner.replay(scenario, cell, cases) if cases else runner.run(scenario, cell)).result


@pytest.mark.parametrize("runner", ["qemu", "docker"])
def test_each_case_ends_by_itself(pool, request, runner):
    if runner == "docker":
        request.getfixturevalue("engine")
    with with_the_test(pool, EVERY_ENDING, runner=runner, timeout=8) as mine:
        result = judged(mine)
    failing = "Mine.Crashes Mine.AssumesLittleEndian Mine.Hangs Mine.Exits BadSetUp.Case"
    assert (result.verdict, [*result.failed_cases]) == (Verdict.FAIL, failing.split()), result
    assert (result.cases, sum(result.cases_set_aside.values())) == (9, 2)
    assert result.test_file == MINE


def test_the_ledger_excuses_a_case_only_for_its_own_message_and_while_it_fails(pool):
    def verdict(case, words):
        ledger = Ledger.parse(LEDGER.format(MINE, case, words))
        return judged(mine, cases=[f"Mine.{case}"], ledger=ledger).verdict

    with with_the_test(pool, EVERY_ENDING) as mine:
        assert verdict("AssumesLittleEndian", "mine_test.cc:6: Expected equality") is Verdict.KNOWN
        assert verdict("AssumesLittleEndian", "other words") is Verdict.FAIL
        assert verdict("Passes", "Expected equality") is Verdict.FIXED
        assert "last words" in judged(mine, cases=["Mine.Crashes"]).problem.difference.observed


@pytest.mark.parametrize(
    ("text", "reason"),
    [("#if 0\nTEST(Mine, Gone) {}\n#endif\n", "has no case"), ("#error planted\n", "planted")],
)
def test_a_changed_test_that_runs_nothing_is_an_error(pool, text, reason):
    with with_the_test(pool, text) as mine:
        result = judged(mine)
    assert (result.verdict, reason in result.reason) == (Verdict.ERROR, True), result


def test_a_test_for_other_hardware_is_counted_as_that(pool):
    result = judged(pool, "tensorflow/lite/delegates/gpu/api_test.cc")
    assert (result.verdict, result.lack) == (Verdict.UNSUPPORTED, Lack.HARDWARE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["unsorted_segment_test", "internal/optimized/avx2_quantization_utils_test"]
)
def test_a_file_that_is_meant_to_have_no_case_here_is_no_error(pool, name):
    assert judged(pool, f"tensorflow/lite/kernels/{name}.cc").verdict is Verdict.UNSUPPORTED


def test_a_test_that_nobody_named_leaves_no_program_behind(pool):
    def programs():
        return {*pool.subjects.cache.root.glob("lite-s390x-test-*/worker")}

    # Another process of the tests may build one meanwhile, and keeps it.
    before, result = programs(), judged(pool, "tensorflow/lite/array_test.cc")
    assert (result.verdict, bool(result.cases)) == (Verdict.PASS, True), result
    new = (Contents.of(file.parent).roots for file in programs() - before)
    assert not [roots for roots in new if result.test_file in roots]


def test_the_nightly_profile_has_every_test(pool):
    scenario, scope = (
        bundled_scenarios()["upstream_test"],
        Scope(pool.subjects, PROFILES["nightly"]),
    )
    assert len([*scenario.cells([], scope)]) > 1000


@pytest.mark.slow
def test_a_helpers_op_is_linked_when_a_case_misses_it(pool):
    path = "tensorflow/core/kernels/data/filter_dataset_op_test.cc"
    result = judged(pool, path)
    assert (result.verdict, result.cases_set_aside) == (Verdict.PASS, {}), result


@pytest.mark.parametrize("path", ["tensorflow/absent_test.cc", "tensorflow/lite/util.cc", ".."])
def test_what_is_no_test_is_refused(path):
    ran = command("run", f"--xarch-test={path}")
    assert (ran.returncode, f"has no test {path}" in ran.stderr) == (2, True), ran.stderr


@pytest.mark.slow
def test_a_checkouts_data_is_used_and_what_fails_on_amd64_too_is_set_aside(pool, tmp_path):
    checkout = shutil.copytree(pool.subjects["lite"].source(), tmp_path / "checkout")
    os.utime(checkout / "tensorflow/core/public/version.h", (1779105600,) * 2)  # The pinned day.
    (checkout / MINE).write_text(
        "#include <gtest/gtest.h>\n"
        'TEST(Mine, Reads) { EXPECT_TRUE(fopen("tensorflow/lite/testdata/x.bin", "r")); }\n'
        'TEST(Mine, Anywhere) { FAIL() << "on any CPU"; }\n'
    )
    (checkout / "tensorflow/lite/testdata").mkdir()
    (checkout / "tensorflow/lite/testdata/x.bin").touch()
    rule = 'cc_test(name = "mine", srcs = ["mine_test.cc"], data = ["testdata/x.bin"])'
    (checkout / "tensorflow/lite/BUILD").write_text(rule)
    with WorkerPool(replace(pool.settings, cc=str(checkout))) as mine:
        result = judged(mine)
    assert (result.verdict, result.cases) == (Verdict.PASS, 1), result
    assert "Mine.Anywhere fails on amd64 too" in result.reason and "on any CPU" in result.reason


@pytest.mark.slow
def test_a_proof_tries_a_regression_test_without_its_fix_and_counts_lines_that_only_it_ran(
    pool, tmp_path
):
    edit = Edit(
        "lite/util.cc",
        r"^bool IsFlexOp\(.*\n",
        r'\g<0>if (custom_name && !strcmp(custom_name, "?")) return true;\n',
    )
    fix = Change("mine", "", (edit,)).as_patch(originals_of(pool.subjects))
    test = adding(
        '#include <gtest/gtest.h>\n#include "tensorflow/lite/util.h"\n'
        'TEST(Mine, IsFixed) { EXPECT_TRUE(tflite::IsFlexOp("?")); }\n'
    )
    (tmp_path / "my.diff").write_text(fix.text + test.text)
    options = f"--patch={tmp_path / 'my.diff'}", "--xarch-runner=qemu", "--json"
    ran = command("prove", *options, "-k", "mine_test or lite/util_test")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    proof = json.loads(ran.stdout)
    assert [each["regression_cases"] for each in proof["changed_tests"]] == [["Mine.IsFixed"]]
    assert [(f["path"], bool(f["ran"])) for f in proof["coverage"]] == [
        ("tensorflow/lite/util.cc", True)
    ]
    assert sum(proof["counts"]["after"].values()) == 2
