"""The op sweeps, on real kernels."""

import datetime
import os
import re
import shutil
from dataclasses import replace

import pytest

from harness import Call, Tensor, kernels, text
from harness.engine.cell_runs import CellRunner
from harness.engine.client import Client
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_scenarios
from harness.judging.distortions import high_half
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.patches.edit_rules import MUTANTS, Change, Edit
from harness.proving.mutation import try_mutant
from harness.reports import markdown
from harness.reports.ownership import Output, is_ours
from harness.reports.replays import Replay
from harness.reports.storage import to_json
from harness.values.cells import Verdict
from tests.end_to_end.commands import command
from tests.end_to_end.test_judging_rules import NO_LEDGER, find, patched
from tests.reports import samples

pytestmark = pytest.mark.s390x
SWEEPS = ("kernel_tensorflow", "kernel_tflite")


@pytest.fixture(scope="module")
def own(pool):
    """A pool whose workers may gain kernels."""
    with WorkerPool(pool.settings) as own:
        yield own


def cell_of(op):
    """Also for an op of TensorFlow's that `quick` lacks."""
    if op in bundled_scenarios()["kernel_tflite"].quick:
        return find(f"kernel_tflite[{op}-full-amd64-to-lite-s390x]")
    scenario, cell = find("kernel_tensorflow[ArgMax-full-amd64-to-cc-s390x]")
    return scenario, replace(cell, op=op)


def swept(pool, op, ledger=None):
    return CellRunner(pool, ledger or Ledger.read(), PROFILES["quick"], 1).run(*cell_of(op))


def on_s390x(pool, call):
    scenario, cell = cell_of(call.op)
    assert pool.require(cell.reader, {call.op: ["int16"]}) == {}
    (outputs,) = scenario.body(Client(pool, cell.writer), Client(pool, cell.reader), [call])
    return outputs


def calls_of(pool, op):
    scenario, cell = cell_of(op)
    cases = scenario.cases_in(cell, Scope(pool.subjects, PROFILES["quick"]))
    return [Call.of(case) for case in cases.examples]


def test_quick_has_calls_for_all_its_ops(pool):
    for name in SWEEPS:
        ops = bundled_scenarios()[name].quick
        assert len(ops) >= 60
        assert all(calls_of(pool, op) for op in ops)


def test_an_axis_comes_in_each_width_fed_and_constant_and_is_never_blind(pool):
    axes = {(c.inputs[-1], 2 in c.settings["constant"]) for c in calls_of(pool, "GatherV2")}
    assert {(axis.dtype.name, constant) for axis, constant in axes} == {
        (dtype, constant) for dtype in ("int32", "int64") for constant in (False, True)
    }
    assert all(axis.words.any() for axis, _ in axes)


def test_every_axis_of_64_bits_is_somewhere_one_whose_halves_differ(pool):
    scalars = {}
    for op in (op for name in SWEEPS for op in bundled_scenarios()[name].quick):
        for call in calls_of(pool, op):
            for at, each in enumerate(reversed(call.inputs)):
                if (each.dtype.name, each.size) == ("int64", 1):
                    scalars.setdefault((op, at), set()).add(high_half(each) != each)
    assert [place for place, shows in scalars.items() if True not in shows] == []


def test_the_inputs_of_public_reports_give_their_right_values(own):
    (bitmap, *_), (japanese, *_) = calls_of(own, "DecodeBmp"), calls_of(own, "UnicodeDecode")
    red_then_blue = Tensor.of_words("uint8", [255, 0, 0, 0, 0, 255], [1, 2, 3])
    assert on_s390x(own, bitmap)["output 0"] == red_then_blue
    assert japanese.inputs[0].strings == text(b"\x82\xa0").strings
    assert on_s390x(own, japanese)["output 1"] == Tensor.of_words("int32", [12354])


@pytest.mark.slow
def test_floats_made_of_large_integers_are_rounded_as_on_amd64(own):
    scenario, cell = cell_of("CropAndResize")
    call = next(c for c in calls_of(own, cell.op) if c.inputs[0].dtype.name == "int32")
    calls = [call.varied(seed) for seed in range(10)]
    assert own.require(cell.reader, {cell.op: ["int16"]}) == {}
    wheel = Client(own, cell.writer)
    right, seen = (scenario.body(wheel, c, calls) for c in (wheel, Client(own, cell.reader)))
    assert seen == right


def test_a_misread_axis_is_found_named_and_held_against_its_control(own):
    problem = swept(own, "ArgMax", NO_LEDGER).result.problem
    assert problem.difference.cause == "what amd64 gives with input 1 cut to its high half"
    assert problem.control.outcome == "passes"


@pytest.mark.parametrize(
    ("op", "right", "wrong"),
    [("ArgMax", 'bits = "high_half"\nof = "1"', 'bits = "high_half"\nof = "0"'),
     ("BITCAST", 'of = "inputs outputs"', 'of = "inputs"')],
)  # fmt: skip
def test_an_entry_excuses_only_the_result_that_it_predicts(own, op, right, wrong):
    other = Ledger.parse(STOCK_LEDGER.read_text().replace(right, wrong))
    verdicts = [swept(own, op, ledger).result.verdict for ledger in (None, other)]
    assert verdicts == [Verdict.KNOWN, Verdict.FAIL]


def test_a_patch_that_breaks_an_op_on_any_cpu_is_not_taken_for_a_change_of_version(pool):
    off_by_one = Edit("lite/kernels/shape.cc", r"SizeOfDimension\(input, i\)", r"\g<0> + 1")
    with patched(pool, Change("mine", "", (off_by_one,))) as faulty:
        result = swept(faulty, "SHAPE").result
    assert (result.verdict, result.problem.control.outcome) == (Verdict.FAIL, "fails")


def test_an_output_that_no_cpu_writes_fails_and_is_named(pool):
    idle = Edit("lite/kernels/neg.cc", r"TfLiteStatus Eval\(.*\n", r"\g<0>return kTfLiteOk;\n")
    with patched(pool, Change("mine", "", (idle,))) as faulty:
        faulty.stock = lambda: faulty  # As in a named tree that has the fault.
        result = swept(faulty, "NEG").result
    assert result.verdict is Verdict.FAIL
    assert result.problem.difference.cause == "what amd64 gives with the outputs unwritten"


def test_a_crash_is_not_buried_in_warnings(own):
    difference = swept(own, "UnicodeDecodeWithOffsets").result.problem.difference
    assert "Check failed" in difference.observed
    assert "for unknown op" not in difference.observed


def test_a_call_that_the_tree_refuses_on_any_cpu_is_set_aside_and_said(own):
    result = swept(own, "SIN", NO_LEDGER).result  # The wheel takes float16, unlike the tree.
    assert (result.verdict, result.cases > 0) == (Verdict.PASS, True)
    assert "On amd64 too, our build refuses a call" in result.reason


@pytest.mark.slow
def test_calls_that_no_cpu_takes_in_one_graph_are_judged_apart(own):
    result = swept(own, "LoopCond").result
    assert (result.verdict, result.cases > 1) == (Verdict.PASS, True)


def test_an_op_with_no_call_is_unsupported_with_its_reason(own):
    runner = CellRunner(own, Ledger.read(), PROFILES["quick"], 1)
    result = runner.run(*cell_of("VarHandleOp")).result
    assert (result.verdict, result.cases) == (Verdict.UNSUPPORTED, 0)
    assert "resource" in result.reason


def test_a_kernel_that_was_not_built_is_our_error_and_no_refusal(own, pool):
    (call, *_) = calls_of(own, "ABS")
    with pytest.raises(Exception, match="could not do its part.*not asked for"):  # noqa: RUF043
        kernels.in_interpreter(Client(pool, "lite-s390x"), Client(pool, "full-amd64"), [call])


@pytest.mark.parametrize("name", ["kernel-roll-shift", "lite-fill-shape"])
def test_a_fault_that_amd64_forgives_is_caught(pool, name):
    (caught,) = try_mutant(pool.settings, MUTANTS[name], [1]).caught_by.values()
    assert caught.id.startswith(MUTANTS[name].try_first)


def test_a_failure_replays_and_becomes_a_script(own, tmp_path):
    outcome, file = swept(own, "ArgMin"), tmp_path / "replay.json"
    facts = own.settings, own.subjects.wheel.pin(), "pinned", outcome.result.finding
    file.write_text(to_json(Replay.of(cell_of("ArgMin")[1], outcome.evidence, *facts)))
    again = command("replay", file, "--runner=qemu")
    assert (again.returncode, "arg-max-axis" in again.stdout) == (1, True), again.stderr
    exported = command("replay", file, "--runner=qemu", f"--export={tmp_path / 'bug.py'}")
    assert exported.returncode == 0, exported.stderr
    assert is_ours(tmp_path / "bug.py", Output.SCRIPT)


def test_an_op_that_a_macro_of_its_own_defines_is_found(pool):
    ops = ["StatelessRandomUniform", "StatelessTruncatedNormalV2", "NoSuchOp"]
    assert [*pool.subjects["cc"].ops_lacking(ops)] == ["NoSuchOp"]


@pytest.mark.parametrize("op", ["RaggedRange", "NON_MAX_SUPPRESSION_V4", "UnicodeScript", "EQUAL"])
def test_an_op_is_judged_by_outputs_that_are_not_all_zero(own, op):
    assert swept(own, op).result.cases > 0


def test_zeros_alone_do_not_count_as_judged(own):
    result = swept(own, "ZEROS_LIKE").result
    assert (result.verdict, result.cases) == (Verdict.UNSUPPORTED, 0)
    assert [*result.cases_set_aside] == [result.reason] and "zero or empty" in result.reason


def test_calls_that_meet_a_limit_are_counted(own):
    scenario, cell = cell_of("DYNAMIC_UPDATE_SLICE")
    cases = scenario.cases_in(cell, Scope(own.subjects, PROFILES["quick"])).examples
    result = (
        CellRunner(own, Ledger.read(), PROFILES["quick"], 1).replay(scenario, cell, cases).result
    )
    [(reason, count)] = result.cases_set_aside.items()
    assert ("lite-kernel-dtypes" in reason, result.cases + count) == (True, len(cases))
    assert f"{count} cases set aside" in markdown.render(samples.report(result))


def test_with_controls_off_none_is_started_and_the_cell_says_what_is_unknown(pool):
    with WorkerPool(replace(pool.settings, may_use_controls=False)) as alone:
        runner = CellRunner(alone, NO_LEDGER, PROFILES["quick"], 1, use_control=False)
        result = runner.run(*cell_of("SIN")).result
        assert sorted(alone.facts) == ["full-amd64", "lite-s390x"]
    assert (result.verdict, "it is unknown whether" in result.reason) == (Verdict.FAIL, True)


def test_a_checkouts_kernel_that_is_wrong_on_every_cpu_fails(pool, tmp_path):
    checkout = shutil.copytree(pool.subjects["lite"].source(), tmp_path / "checkout")
    kernel = checkout / "tensorflow/lite/kernels/shape.cc"
    kernel.write_text(re.sub(r"SizeOfDimension\(input, i\)", r"\g<0> + 1", kernel.read_text()))
    on_the_day = datetime.datetime(2026, 5, 18, 12).timestamp()
    os.utime(checkout / "tensorflow/core/public/version.h", (on_the_day, on_the_day))
    with WorkerPool(replace(pool.settings, cc=str(checkout))) as mine:
        result = swept(mine, "SHAPE").result
    assert (result.verdict, result.problem.control.outcome) == (Verdict.FAIL, "fails")
