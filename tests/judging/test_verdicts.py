"""From observations to verdicts, with a toy in place of a worker so that it can do anything."""

import copy
import importlib
import itertools
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from harness.engine.cell_runs import CellRunner
from harness.engine.generation import draw_cases
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Cases
from harness.errors import CouldNotRunError
from harness.judging.distortions import unswapped, zeroed
from harness.judging.ledger import Ledger
from harness.kinds.round_trips import scenario, tensor_cases
from harness.protocol.connection import WorkerCrashError
from harness.protocol.wire import from_wire, to_wire
from harness.settings import Settings
from harness.subjects.selection import Subjects
from harness.values.cells import Cell, Verdict
from harness.values.tensor import Tensor

CELL = Cell(scenario="op_echo", dtype="int32", writer="cc-s390x", reader="cc-s390x")


def echo(client, tensors):
    reply = client.send({"operation": "echo", "tensors": [*map(to_wire, tensors)]})
    return [*map(from_wire, reply["tensors"])]


def op_echo(trial, tensors):
    trial.read(echo(trial.reader, tensors), tensors)


def entry(prediction, kind="fault"):
    return Ledger.parse(
        f'[[{kind}]]\nid = "listed"\ntitle = "Listed"\nfunction = "Echo"\n[[{kind}.seen]]\n'
        f'subject = "cc"\nversions = ">=1"\nside = "reader"\nscenario = "*"\n{prediction}'
    )


def run(answer, ledger=None, cases=None, body=op_echo, stop=lambda _: None, first=()):
    """`answer` maps the tensors of a request to tensors, or to a reply of its own."""

    def request(message):
        result = answer([from_wire(value) for value in message["tensors"]])
        return result if isinstance(result, dict) else {"tensors": [*map(to_wire, result)]}

    worker = SimpleNamespace(request=request, hello=SimpleNamespace(operations={"echo"}))
    pool = SimpleNamespace(connection=lambda *_: worker, version_of=lambda _: "2", stop=stop)
    pool.subjects, pool.probes_met = Subjects(Settings()), {}
    runner = CellRunner(pool, ledger or Ledger.parse(""), PROFILES["quick"], 1, use_control=False)
    return runner.run(scenario(writers="cc", cases=cases)(body), CELL, first)


def each(change):
    return lambda tensors: [change(tensor) for tensor in tensors]


def crash(_tensors):
    raise WorkerCrashError("SIGABRT\n    Check failed: size")


def test_right_answers_pass_and_are_counted():
    result = run(list).result
    assert (result.verdict, result.cases) == (Verdict.PASS, 12)


@pytest.mark.parametrize(
    ("answer", "prediction", "verdict"),
    [
        (each(unswapped), 'bits = "unswapped"', Verdict.KNOWN),
        (each(zeroed), 'bits = "unswapped"', Verdict.FAIL),
        (list, 'bits = "unswapped"', Verdict.FIXED),
        (each(lambda t: unswapped(t) if t.size < 100 else t), 'bits = "unswapped"', Verdict.FAIL),
        (
            each(lambda t: unswapped(t) if t.size < 100 else zeroed(t)),
            'bits = "unswapped"',
            Verdict.FAIL,
        ),
        (crash, 'bits = "unswapped"', Verdict.FAIL),
        (crash, 'crash = "Check failed: size"', Verdict.KNOWN),
        (crash, 'crash = "Check failed: rank"', Verdict.FAIL),
        (crash, 'crash = "SIGABRT"', Verdict.FAIL),
        (crash, 'crash = "^SIG(ABRT|SEGV)"', Verdict.FAIL),
        (crash, 'crash = "."', Verdict.FAIL),
        (lambda _: {"refused": "no dtype"}, 'refusal = ".*"', Verdict.FAIL),
        (list, 'crash = "Check failed: size"', Verdict.FIXED),
        (lambda _: {"refused": "no dtype"}, 'refusal = "no dtype"', Verdict.KNOWN),
        (lambda _: {"refused": "bad checksum"}, 'refusal = "no dtype"', Verdict.FAIL),
    ],
)
def test_the_ledger_excuses_exactly_what_it_predicts(answer, prediction, verdict):
    assert run(answer, entry(prediction)).result.verdict is verdict


def test_a_known_overrun_does_not_excuse_wrong_values():
    def overrunning(change):
        return lambda tensors: {"overrun": "past", "tensors": [to_wire(change(t)) for t in tensors]}

    ledger = entry('overrun = "past"')
    assert run(overrunning(copy.copy), ledger).result.verdict is Verdict.KNOWN
    assert run(overrunning(unswapped), ledger).result.verdict is Verdict.FAIL


@pytest.mark.parametrize(("note", "is_replaced"), [("", False), ('corrupts = "the heap"', True)])
def test_a_worker_is_replaced_after_a_fault_that_corrupts_it(note, is_replaced):
    stopped, ledger = [], entry(f'refusal = "no dtype"\n{note}')
    result = run(lambda _: {"refused": "no dtype"}, ledger, stop=stopped.append).result
    assert (result.verdict, bool(stopped)) == (Verdict.KNOWN, is_replaced)


def test_a_limit_makes_a_cell_unsupported_and_counts_no_tensor():
    result = run(lambda _: {"refused": "no kernel"}, entry('refusal = "kernel"', "limit")).result
    assert (result.verdict, result.cases, result.reason) == (Verdict.UNSUPPORTED, 0, "Listed")


def test_a_limit_that_no_longer_holds_is_fixed():
    result = run(list, entry('refusal = "kernel"', "limit")).result
    assert (result.verdict, result.finding) == (Verdict.FIXED, "listed")


def test_a_case_that_ends_in_a_known_crash_is_no_tensor_judged():
    def crash_if_odd(tensors):
        return crash(tensors) if any(tensor.size % 2 for tensor in tensors) else tensors

    result = run(crash_if_odd, entry('crash = "Check failed"\nwhen = "odd_count"')).result
    assert (result.verdict, result.cases + result.cases_stopped) == (Verdict.KNOWN, 12)
    assert 0 < result.cases < 12


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("DataLossError: x", "DATA_LOSS: y", Verdict.PASS),
        ("DecodeError: x", "OUT_OF_RANGE: y", Verdict.PASS),
        ("DataLossError: x", "INVALID_ARGUMENT: y", Verdict.FAIL),
        ("DecodeError: x", "UNIMPLEMENTED: y", Verdict.FAIL),
        ("NameError: x", "NameError: x", Verdict.FAIL),
    ],
)
def test_two_refusals_must_be_deliberate_and_of_one_kind(first, second, verdict):
    def op_refused(trial, _cases):
        sizes = {trial.writer: [1], trial.reader: [2]}
        trial.both_refuse(lambda client: echo(client, [Tensor.telling("int8", sizes[client])]))

    def refuse(tensors):
        return {"refused": first if tensors[0].size == 1 else second}

    assert run(refuse, cases=lambda _: Cases(["one"]), body=op_refused).result.verdict is verdict


def test_a_limit_does_not_excuse_another_refusal():
    ledger = entry('refusal = "kernel"', "limit")
    assert run(lambda _: {"refused": "cannot swap"}, ledger).result.verdict is Verdict.FAIL


@pytest.mark.parametrize("once", [crash, each(unswapped)], ids=["crash", "wrong bits"])
def test_a_failure_that_never_comes_again_is_not_retried_into_green(once):
    answers = itertools.chain([once], itertools.repeat(list))
    result = run(lambda tensors: next(answers)(tensors)).result  # noqa: PLW0108
    assert result.verdict is Verdict.FAIL
    assert "not when run again" in result.reason


def test_a_crash_is_traced_to_its_case():
    outcome = run(lambda tensors: crash(tensors) if any(t.size > 50 for t in tensors) else tensors)
    assert outcome.evidence == [Tensor.telling("int32", [51])]
    assert outcome.result.problem.difference.cause == "TensorFlow crashed"


def test_a_fault_that_needs_two_tensors_in_one_model_is_kept_as_two():
    outcome = run(lambda tensors: tensors[:1] + [unswapped(tensor) for tensor in tensors[1:]])
    assert (outcome.result.verdict, len(outcome.evidence)) == (Verdict.FAIL, 2)


def test_a_stored_case_runs_first_once_it_is_fitted_to_the_scenario():
    asked, cases = [], tensor_cases(fit=lambda tensor, _: tensor.resized([3]))
    run(
        lambda tensors: asked.append(tensors) or tensors,
        cases=cases,
        first=[Tensor.seeded("int32", [9], 5)],
    )
    assert asked[0] == [Tensor.seeded("int32", [3], 5)]


def test_too_few_values_are_a_failure():
    assert run(lambda tensors: tensors[:-1]).result.verdict is Verdict.FAIL


def test_a_fault_of_our_own_is_an_error_that_no_ledger_excuses():
    def lost(_tensors):
        raise CouldNotRunError("SIGSEGV in the emulator")

    assert run(lost, entry('crash = "in the emulator"')).result.verdict is Verdict.ERROR


def test_a_full_disk_is_not_blamed_on_tensorflow():
    result = run(lambda _: {"refused": "RESOURCE_EXHAUSTED: No space left on device"}).result
    assert result.verdict is Verdict.ERROR
    assert "disk of cc-s390x is full" in result.reason


@pytest.mark.parametrize(
    ("examples", "reason"),
    [([], "no cases"), ([Tensor.of_words("int32", [0, 0x01000001])], "no case that would show")],
)
def test_a_cell_that_could_not_fail_is_red(examples, reason):
    result = run(list, cases=lambda _: Cases(examples)).result
    assert result.verdict is Verdict.FAIL
    assert reason in result.reason


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda trial, tensors: trial.read(tensors, tensors), "asked nothing of cc-s390x"),
        (lambda trial, _: echo(trial.reader, []), "recorded no check"),
        (lambda trial, _: trial.reader.send({"operation": "unheard_of"}), "no operation"),
        (lambda _trial, _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_scenario_that_proves_nothing_is_red(body, reason):
    result = run(list, body=body).result
    assert result.verdict is Verdict.ERROR
    assert reason in result.reason


def test_the_seed_alone_decides_the_cases_even_on_a_ci_machine(monkeypatch):
    monkeypatch.setenv("CI", "true")
    first, again, other = (draw_cases(tensor_cases()(CELL), PROFILES["quick"], s) for s in "112")
    assert first == again != other


def test_the_cases_do_not_depend_on_which_modules_are_imported(tmp_path, monkeypatch):
    cases = Cases(strategy=st.integers(), share=50)
    before = draw_cases(cases, PROFILES["quick"], "1")
    (tmp_path / "many_literals.py").write_text(f"NUMBERS = {list(range(777_000, 779_000))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_literals")
    assert draw_cases(cases, PROFILES["quick"], "1") == before
