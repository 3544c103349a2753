"""The eight ways in which a harness passes when it should not, each on real TensorFlow.

tests/judging/test_verdicts.py has the variations that only a toy worker can produce.
"""

import os
import signal
from dataclasses import replace

import pytest

from harness.engine.batches import PreparedCell
from harness.engine.cell_runs import CellRunner
from harness.engine.client import Client
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Cases, bundled_scenarios
from harness.judging.distortions import unswapped
from harness.judging.ledger import Ledger
from harness.patches.edit_rules import MUTANTS, Change, Edit, originals_of
from harness.protocol import wire
from harness.protocol.messages import SwappableDtypes
from harness.runners.process import NativeRunner, QemuRunner
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Side, Verdict
from harness.values.dtypes import SWAPPABLE
from harness.values.tensor import Tensor
from tests.end_to_end.test_prove import A_LINE_FOR_EACH_DTYPE
from tests.processes import descendants

pytestmark = pytest.mark.s390x
SCENARIOS = bundled_scenarios()
NO_LEDGER = Ledger.parse("")
INT32 = "const_saved_model[int32-tensor_content-function-{}-to-{}]"
COMPLEX = "const_saved_model[complex64-tensor_content-function-full-amd64-to-{}]"
INT16_ON_CC = "const_saved_model[int16-tensor_content-function-full-amd64-to-cc-s390x]"
ABORTS_ON_ODD_COUNTS = Change(
    "abort",
    "",
    (
        Edit(
            "tsl/util/byte_swap_array.cc",
            "i < array_len",
            r"(array_len % 2 ? abort() : void()), \g<0>",
        ),
    ),
)


def find(cell_id):
    scenario = SCENARIOS[cell_id.partition("[")[0]]
    return scenario, next(cell for cell in scenario.cells(stock_endpoints()) if cell.id == cell_id)


def run(pool, cell_id, ledger=None, control=False, **changes):
    scenario, cell = find(cell_id)
    runner = CellRunner(pool, ledger or Ledger.read(), PROFILES["quick"], 1, control)
    return runner.run(replace(scenario, **changes), cell)


def patched(pool, change):
    return WorkerPool(
        replace(pool.settings, patches=(change.as_patch(originals_of(pool.subjects)),))
    )


def test_1_two_faults_that_cancel_are_two_failures(pool):
    scenario, cell = find(INT32.format("py-s390x", "py-s390x"))
    value = Tensor.telling("int32")
    with patched(pool, MUTANTS["py-save-and-load-cancel"]) as faulty:
        writer, reader = (
            PreparedCell(faulty, NO_LEDGER, scenario, cell).run([value]).judgements[0].failed
        )
    assert reader.observed == value
    assert (writer.side, reader.side) == (Side.WRITER, Side.READER)


def test_2_a_wire_that_hid_a_missed_swap_would_be_caught_by_arithmetic(pool, monkeypatch):
    honest = wire.from_wire
    monkeypatch.setattr(wire, "from_wire", lambda value: unswapped(honest(value)))
    with patched(pool, MUTANTS["cc-reader-no-swap"]) as faulty:
        plain = INT32.format("full-amd64", "cc-s390x")
        assert run(faulty, plain).result.verdict is Verdict.PASS
        assert run(faulty, plain.replace("saved_model", "plus_one")).result.verdict is Verdict.FAIL


def test_3_blind_values_are_red_and_a_shrunk_case_is_not_blind(pool):
    cell_id = "const_saved_model[int32-tensor_content-top_level-full-amd64-to-cc-s390x]"
    blind = Cases([Tensor.of_words("int32", [0, 0x01020201])])
    assert run(pool, cell_id, NO_LEDGER, cases=lambda _: blind).result.verdict is Verdict.FAIL
    wide = Cases([Tensor.seeded("int32", [5, 7], 9)])
    assert run(pool, cell_id, NO_LEDGER, cases=lambda _: wide).evidence == [Tensor.telling("int32")]


def test_4_a_case_that_misses_the_code_is_red(pool):
    cell_id = "const_public_api[int32-tensor_content-function-full-amd64-to-cc-s390x]"
    result = run(pool, cell_id, cases=lambda _: Cases([Tensor.telling("int32", [1])])).result
    assert result.verdict is Verdict.ERROR
    assert "to be stored as tensor_content in function, but is typed" in result.reason


@pytest.mark.parametrize(
    ("reader", "change", "verdict"),
    [
        ("py-s390x", MUTANTS["py-complex-wrong-width"], Verdict.FAIL),
        ("cc-s390x", MUTANTS["cc-complex-wrong-width"], Verdict.FAIL),
        ("cc-s390x", A_LINE_FOR_EACH_DTYPE, Verdict.FIXED),
    ],
    ids=["py mutant", "cc mutant", "fix"],
)
def test_5_a_known_fault_excuses_nothing_else(pool, reader, change, verdict):
    cell_id = COMPLEX.format(reader).replace(
        "complex64", "complex128" if reader == "cc-s390x" else "complex64"
    )
    assert run(pool, cell_id).result.verdict is Verdict.KNOWN
    with patched(pool, change) as changed:
        assert run(changed, cell_id).result.verdict is verdict


def test_6_amd64_cannot_pass_for_s390x(pool, monkeypatch):
    amd64_program = pool.builds.program("full-amd64")
    monkeypatch.setattr("harness.engine.pool.choose_runner", lambda *_: NativeRunner())
    monkeypatch.setattr("harness.subjects.py.Py.program", lambda *_: amd64_program)
    with WorkerPool(pool.settings) as confused:
        outcome = run(confused, INT32.format("py-s390x", "py-s390x"))
    assert outcome.result.verdict is Verdict.ERROR
    assert "x86_64 with little-endian memory" in str(outcome.fatal)


def test_6_a_missing_emulator_is_an_error(pool, monkeypatch, tmp_path):
    monkeypatch.setattr("harness.engine.pool.choose_runner", lambda *_: QemuRunner(tmp_path))
    with WorkerPool(pool.settings) as bare:
        result = run(bare, "slice_keys[cc-s390x-to-cc-s390x]").result
    assert result.verdict is Verdict.ERROR
    assert f"{tmp_path}/qemu" in result.reason


def test_7_the_control_tells_byte_order_from_the_rest(pool):
    by_order = run(pool, COMPLEX.format("py-s390x"), NO_LEDGER, control=True).result.problem
    assert by_order.control.outcome == "passes"
    everywhere = Edit("python/saved_model/load.py", r"sys.byteorder == .big.", "True")
    too_narrow = Edit("python/framework/byte_swap_tensor.py", "chunksize = .*", "chunksize = 2")
    with patched(pool, Change("on-any-cpu", "", (everywhere, too_narrow))) as faulty:
        result = run(faulty, INT32.format("full-amd64", "py-s390x"), control=True).result
    assert (result.verdict, result.problem.control.outcome) == (Verdict.FAIL, "fails")


def test_8_a_crash_is_confirmed_alone_and_reported(pool):
    with patched(pool, ABORTS_ON_ODD_COUNTS) as faulty:
        outcome = run(faulty, INT16_ON_CC)
    assert outcome.result.verdict is Verdict.FAIL
    assert outcome.result.problem.difference.observed.startswith("crash: SIGABRT")
    assert [case.size % 2 for case in outcome.evidence] == [1]


def test_8_a_killed_worker_is_an_error_and_the_next_cell_gets_a_fresh_one(pool):
    cell_id = "slice_keys[cc-s390x-to-cc-s390x]"
    with WorkerPool(pool.settings) as own:
        others = descendants(os.getpid())
        own.connection("cc-s390x")
        (worker,) = descendants(os.getpid()) - others
        os.kill(worker, signal.SIGKILL)
        assert [run(own, cell_id).result.verdict for _ in "12"] == [Verdict.ERROR, Verdict.PASS]


@pytest.mark.parametrize("endpoint", ["full-amd64", "cc-s390x", "py-s390x"])
def test_our_swappable_dtypes_are_the_subjects_own(pool, endpoint):
    listed = Client(pool, endpoint).ask(SwappableDtypes()).dtypes
    assert sorted(listed) == sorted(dtype.enum for dtype in SWAPPABLE)
