"""What `prove` concludes from its runs."""

from dataclasses import replace

import pytest

from harness.probes.changes import FileCoverage
from harness.proving.proof import prove
from harness.proving.proof_table import as_markdown
from harness.reports.model import PatchFacts
from harness.values.cells import Verdict
from harness.values.tensor import Tensor
from tests.reports.samples import cell, report, wrong_bits

FILE = "tensorflow/x.cc"
PATCH = PatchFacts(name="my.diff", sha256="0", taken_by={FILE: ("cc 2.22.0",)})
KNOWN = {"verdict": "known", "known_faults": ("a-fault",)}


def patched(*cells, executable=(3, 4, 9), declarations=(), ran=(3,), on="cc-s390x"):
    lines = {"executable": executable, "declarations": declarations}
    file = FileCoverage(path=FILE, **lines, ran={on: ran} if ran else {})
    return report(*cells, patches=(PATCH,), coverage=(file,))


def proved(before, after, **others):
    proof = prove({"after": after, "before": report(*before), **others}, "-k int32")
    return proof, as_markdown(proof).replace("\\", "")


def test_the_table_gives_the_lines_that_ran_and_the_selection():
    control = patched(cell(), ran=(4,), on="cc-amd64")
    proof, table = proved([cell()], patched(cell()), control=control)
    assert (proof.exit_status, proof.conclusion) == (0, "The patch changes no result.")
    assert "| 2 of 3: 1 on cc-amd64, 1 on cc-s390x | 9 |" in table
    assert "Selection: -k int32 (1 cell)" in table


@pytest.mark.parametrize(
    ("lines", "status"),
    [({}, 3), ({"executable": (), "declarations": (1,)}, 3), ({"executable": ()}, 0)],
    ids=["statements", "a macro", "a comment"],
)
def test_code_that_did_not_run_is_not_judged(lines, status):
    assert proved([cell()], patched(cell(), ran=(), **lines))[0].exit_status == status


def test_a_changed_result_shows_that_a_macro_was_used():
    after = patched(cell(verdict="fixed"), executable=(), declarations=(1,), ran=())
    assert proved([cell(**KNOWN)], after)[0].exit_status == 0


@pytest.mark.parametrize(("without", "status"), [("fail", 0), ("pass", 1), ("error", 3)])
def test_a_failure_is_the_patchs_only_if_the_cell_was_sound_without_it(without, status):
    failing, baseline = patched(cell(verdict="fail")), report(cell(verdict=without))
    in_control = {"control": failing, "control-before": baseline}
    for proof, table in (
        proved(baseline.cells, failing),
        proved([cell()], patched(cell()), **in_control),
    ):
        assert proof.exit_status == status
        assert ("Fails without the patch too" in table) == (without == "fail")


def test_a_failure_that_changes_is_neither_blamed_nor_cleared():
    other = cell(verdict="fail", problem=wrong_bits(Tensor.of_words("int32", [0])))
    proof, table = proved([cell(verdict="fail")], patched(other))
    assert (proof.exit_status, "in another way" in table) == (3, True)


def test_a_failure_that_ends_is_to_the_patchs_credit():
    proof, _ = proved([cell(verdict="fail")], patched(cell()))
    assert proof.conclusion == "The patch ends 1 failure and breaks nothing."


def test_partly_fixed_says_what_is_mended_and_what_remains():
    before = [cell(dtype, **KNOWN) for dtype in ("int16", "int32", "int64")]
    in_some_cases = cell("int64", "fail", finding="a-fault", known_faults=("a-fault",))
    proof, table = proved(before, patched(cell("int16", "fixed"), before[1], in_some_cases))
    (fault,) = proof.mended
    assert (proof.exit_status, fault.state) == (0, "partly fixed")
    assert (fault.mended.ids, fault.in_fewer_cases) == ([before[0].id], [before[2].id])
    assert "| 1 cell: const_saved_model; int16; full-amd64 to py-s390x | 2 cells" in table


def test_a_fault_remains_in_the_cells_that_the_patch_cannot_reach():
    before = [cell(dtype, **KNOWN) for dtype in ("int16", "int32")]
    proof, table = proved(before, patched(cell("int16", "fixed")))
    (fault,) = proof.mended
    assert (fault.state, fault.remaining.ids) == ("partly fixed", [before[1].id])
    assert "run only without it: 1 more" in table


def test_a_cell_that_ran_only_with_the_patch_is_not_judged():
    assert proved([cell("int16")], patched(cell("int16"), cell("int32")))[0].exit_status == 3


TEST = "tensorflow/x_test.cc"


def of_the_test(*failed):
    verdict = "fail" if failed else "pass"
    return cell(None, verdict, "upstream_test", test_file=TEST, failed_cases=failed)


def with_its_test(*cells):
    made = patched(*cells)
    patch = replace(PATCH, taken_by={**PATCH.taken_by, TEST: ("cc 2.22.0",)})
    return replace(made, runs=(replace(made.runs[0], patches=(patch,)),))


@pytest.mark.parametrize(
    ("before", "after", "broken"), [("", "AB", "AB"), ("A", "AB", "B"), ("AB", "A", "")]
)
def test_a_case_that_now_fails_is_named_even_beside_one_that_failed(before, after, broken):
    proof, table = proved([of_the_test(*before)], patched(of_the_test(*after)))
    assert [each.case for each in proof.broken_cases] == [*broken]
    assert proof.exit_status == bool(broken)
    assert all(f"| after | {TEST} | {name} |" in table for name in broken)


@pytest.mark.parametrize(
    ("alone", "said"),
    [
        (of_the_test("A"), "Fails in A"),
        (of_the_test(), "would not catch"),
        (replace(of_the_test(), verdict=Verdict.ERROR, cases=0, reason="no build"), "no build"),
    ],
)
def test_a_new_test_is_tried_without_the_rest_of_its_patch(alone, said):
    after = with_its_test(cell(), of_the_test())
    proof, table = proved([cell()], after, **{"tests-alone": report(alone)})
    assert (proof.exit_status, said in table) == (0, True), table


def test_a_new_test_that_fails_with_its_patch_is_a_breakage():
    assert proved([cell()], with_its_test(cell(), of_the_test("A")))[0].exit_status == 1


def test_a_patch_that_makes_a_case_skip_itself_is_not_cleared():
    proof, table = proved([of_the_test()], patched(replace(of_the_test(), cases=4)))
    assert (proof.exit_status, "judges 1 fewer of its cases" in table) == (3, True)
