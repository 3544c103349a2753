"""Programs are valid, show their op's faults, shrink, and move between the CPUs."""

import json
from dataclasses import replace

import pytest

from harness import Call, Client, Endpoint, Tensor, TensorFlowError
from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_scenarios
from harness.judging.ledger import Ledger
from harness.kinds.programs.drawing import Drawing
from harness.kinds.programs.running import run_moved, run_whole
from harness.patches.edit_rules import MUTANTS, originals_of
from harness.programs.program import Program
from harness.programs.state import Step
from harness.programs.tables import MutableTable
from harness.programs.variables import Variables
from harness.subjects.subject import stock_endpoints
from harness.values.cases import case_from_json, case_to_json
from tests.end_to_end.commands import command
from tests.models import samples

AREAS = "variables tables variants control_flow random data tflite".split()
ROWS = Tensor.of_words("int32", range(1, 13), [6, 2])


def variables():
    """Not a name of the module's, or pytest would run its cells."""
    return bundled_scenarios()["program_variables"]


def program(*ops, values=ROWS, stop=None, state=Variables):
    steps = tuple(Step(op, values, seed) for seed, op in enumerate(ops, 1))
    return Program(ops[-1], state, steps, stop)


def cell_of(scenario, prefix):
    return next(c for c in scenario.cells(stock_endpoints()) if c.id.startswith(prefix))


def test_quick_has_each_area_and_moves_its_state_both_ways():
    cells = {a: [*bundled_scenarios()[f"program_{a}"].cells(stock_endpoints())] for a in AREAS}
    assert all(cells.values())
    for area in "variables", "tables", "variants", "random", "data":
        routes = {(c.writer, c.reader) for c in cells[area] if c.variant == "moved"}
        assert routes >= {("full-amd64", "cc-s390x"), ("cc-s390x", "full-amd64")}


def test_a_program_is_the_same_after_a_replay_file():
    original = program("VarHandleOp", "AssignAddVariableOp", "ResourceGather", stop=2)
    stored = case_from_json(case_to_json(original.as_call().as_case()))
    assert Program.of(Call.of(stored), [Variables]) == original


def test_a_failure_shrinks_to_the_steps_that_it_needs_and_keeps_its_stop():
    ops = "VarHandleOp", "ResourceGather", "AssignAddVariableOp", "ResourceGather", "ReadVariableOp"

    def fails(case):
        return "AssignAddVariableOp, then save and restore" in variables().describe(case)

    smallest = variables().shrink(program(*ops, stop=4).without(3).as_call().as_case(), None, fails)
    assert (
        variables()
        .describe(smallest)
        .startswith("VarHandleOp, then AssignAddVariableOp, then save and restore, on int32[6, 2]")
    )


def test_every_drawn_start_is_tried_without_drawing():
    drawing = Drawing(MutableTable, "LookupTableExportV2", ["int64"], False, ())
    starts = {each.steps[0].op for each in drawing.examples()}
    assert starts == {*MutableTable.usual_ops("int64", True)}


@pytest.mark.wheel
def test_each_step_sees_what_the_one_before_left(pool):
    added = program("VarHandleOp", "AssignAddVariableOp", "AssignAddVariableOp")
    [results] = run_whole(Client(pool, "full-amd64"), [added])
    assert [each.words[0] for each in results.values()] == [1, 2, 3]


@pytest.mark.wheel
@pytest.mark.parametrize(
    ("ops", "values", "why"),
    [
        ("AssignAddVariableOp", ROWS, None),
        ("AssignVariableOp", ROWS, "changes nothing"),
        ("ResourceGather", Tensor.of_words("int32", [0] * 12, [6, 2]), "zero or empty"),
    ],
)
def test_a_step_counts_only_if_its_fault_would_show(pool, ops, values, why):
    tried = program("VarHandleOp", ops, values=values)
    [results] = run_whole(Client(pool, "full-amd64"), [tried])
    found = variables().why_blind(tried.as_call(), results)
    assert why in found if why else found is None


@pytest.mark.s390x
def test_what_is_restored_comes_from_the_other_cpus_checkpoint(pool):
    moved = program("VarHandleOp", "AssignAddVariableOp", "AssignAddVariableOp", stop=2)
    with WorkerPool(pool.settings) as own:
        own.require(Endpoint("cc-s390x"), {"AssignAddVariableOp": ["int16"]})
        ends = Client(own, "cc-s390x"), Client(own, "full-amd64")
        for writer, reader in ends, ends[::-1]:
            [results] = run_moved(writer, reader, [moved])
            assert [each.words[0] for each in results.values()] == [2, 3]


@pytest.mark.s390x
def test_a_failure_names_the_first_step_that_differs(pool):
    patch = MUTANTS["program-counter-first-word"].as_patch(originals_of(pool.subjects))
    settings = replace(pool.settings, patches=(patch,), may_use_controls=False)
    with WorkerPool(settings) as patched:
        runner = CellRunner(patched, Ledger.read(), PROFILES["quick"], 1, use_control=False)
        result = runner.run(
            variables(), cell_of(variables(), "program_variables[ResourceCountUpTo-full")
        ).result
    assert result.verdict == "fail"
    assert result.problem.case.startswith("VarHandleOp, then ResourceCountUpTo, on ")
    assert result.problem.difference.what == "step 2 (ResourceCountUpTo): state 1"


@pytest.mark.slow
@pytest.mark.s390x
@pytest.mark.parametrize("mutant", ["program-list-index", "program-xnnpack-rank"])
def test_lists_and_xnnpack_have_a_baseline_and_a_control(mutant):
    done = command("mutants", mutant, "--seed=1", "--control", "--runner=qemu")
    assert "on amd64 that cell is: pass" in done.stdout


@pytest.mark.s390x
def test_verify_runs_a_pipeline(pool, tmp_path):
    """From TensorFlow's bug report 39170."""
    code = """
        def total(n):
            numbers = tf.data.Dataset.range(n + 6).shuffle(6, seed=3).repeat(2)
            return numbers.map(lambda x: x * x).reduce(np.int64(0), lambda a, b: a + b)
        save("sum", total, tf.TensorSpec([], tf.int64))
    """
    model = samples.made_by_tensorflow(pool, tmp_path, code) / "sum"
    done = command("verify", model, "--runner=qemu", "--json")
    assert [output["matches"] for output in json.loads(done.stdout)["outputs"]] == [True]


@pytest.mark.slow
@pytest.mark.s390x
def test_the_wheel_takes_a_program_of_nearly_every_op(pool):
    wheel, night, taken = Client(pool, "full-amd64"), Scope(pool.subjects, PROFILES["nightly"]), {}
    for name, scenario in bundled_scenarios().items():
        cells = scenario.cells(stock_endpoints(), night) if name.startswith("program_") else ()
        for cell in (cell for cell in cells if not cell.variant):
            call = Call.of(scenario.cases_in(cell, night).examples[0])
            try:
                taken[cell.op] = bool(scenario.expected(wheel, [call])[0])
            except TensorFlowError:
                taken[cell.op] = False
    # It asks for an input that its definition lacks.
    assert [op for op in taken if not taken[op]] == ["MutableDenseHashTable"]
