"""`replay --export`, whose one file must do all that a reproducer and its folder do."""

from dataclasses import replace

import pytest

from harness.engine.batches import PreparedCell
from harness.engine.scenario import bundled_scenarios
from harness.engine.trial import REFUSED
from harness.errors import BadInputError
from harness.explaining.occurrences import Occurrence, occurrence_in
from harness.explaining.reproducer_runs import run_on
from harness.explaining.reproducers import PYTHON, Reproducer, reproducers, standalone_script
from harness.explaining.steps import Step
from harness.judging.ledger import Ledger
from harness.judging.observations import Check
from harness.reports.replays import Replay
from harness.reports.storage import to_json
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Side
from harness.values.tensor import Tensor
from tests.end_to_end.commands import command
from tests.reports.samples import HOSTILE

pytestmark = pytest.mark.s390x
READ, WRITE = "full-amd64-to-py-s390x]", "py-s390x-to-full-amd64]"
IN_CC = "full-amd64-to-cc-s390x]"
ON_ANY_CPU = f"const_public_api[qint16-tensor_content-top_level-{READ}"
NEEDING_NATIVE_CODE = [
    f"const_saved_model[complex64-tensor_content-function-{READ}",
    f"const_saved_model[complex64-tensor_content-nested_function-{WRITE}",
    f"const_saved_model[int32-tensor_content-top_level-{IN_CC}",
    f"const_saved_model[int32-tensor_content-top_level-{WRITE}",
    f"const_saved_model[int32-tensor_content-attribute-{WRITE}",
    f"const_loaders[complex64-tensor_content-function-load_graph-{READ}",
    f"const_frozen_graph[int32-tensor_content-top_level-{IN_CC}",
    f"checkpoint_tensors[float8_e5m2-v2-{IN_CC}",
    f"op_bitcast[complex64-to_uint8-{IN_CC}",
    f"op_bitcast[complex128-from_uint8-{IN_CC}",
    f"op_fingerprint[int32-{IN_CC}",
    f"op_parse_tensor[int32-typed-{IN_CC}",
    ON_ANY_CPU,
]
IN_PYTHON_ALONE = [
    f"proto_meta_graph[complex64-tensor_content-function-text-{READ}",
    f"proto_meta_graph[int32-tensor_content-function-binary-{WRITE}",
    "proto_write_graph[complex64-tensor_content-top_level-text-py-s390x-to-py-s390x]",
    f"tflite_buffers[bfloat16-{READ}",
    f"tflite_buffers[bfloat16-{WRITE}",
]


@pytest.fixture(scope="module")
def prepared(pool):
    scenarios, ledger = bundled_scenarios(), Ledger.read()
    cells = {c.id: c for scenario in scenarios.values() for c in scenario.cells(stock_endpoints())}
    return lambda name: PreparedCell(pool, ledger, scenarios[cells[name].scenario], cells[name])


def occurrence_of(prepared):
    cases = [Tensor.telling(prepared.cell.dtype)]
    return occurrence_in(prepared, cases, next(iter(prepared.run(cases).judgements[0].seen)))


@pytest.mark.parametrize("name", [*NEEDING_NATIVE_CODE, *IN_PYTHON_ALONE])
def test_a_script_fails_exactly_where_its_fault_is(prepared, name):
    occurrence = occurrence_of(prepared(name))
    script = Reproducer(PYTHON, standalone_script(occurrence), {})
    assert "harness" not in script.text
    ending = run_on(occurrence, script, "full-amd64")
    assert (ending.has_failed, "expected" in ending.output) == (name == ON_ANY_CPU, True), ending
    if name in IN_PYTHON_ALONE:
        ending = run_on(occurrence, script, "py-s390x")
        assert (ending.has_failed, "observed:" in ending.output) == (True, True), ending


def test_steps_that_have_no_known_fault_tell_right_from_wrong(prepared):
    def occurrence(name, case, side=Side.READER):
        check = Check(side, HOSTILE, HOSTILE, HOSTILE)
        return Occurrence(prepared(name), [case], check, None, prepared(name).run([case]).requests)

    def has_failed(one, step):
        python = reproducers(one, step)[0]
        return run_on(one, python, "full-amd64").has_failed

    number, long = Tensor.telling("int64"), Tensor.seeded("float32", [3, 91], 1)
    strings = Tensor.of_strings([HOSTILE.encode() + b'"""\\', b"\0"])
    records = occurrence(f"op_tfrecord[{IN_CC}", strings.strings)
    good, damaged = records.requests(Side.READER)
    steps = [(records, Step([good], 0, strings)), (records, Step([damaged], 0, REFUSED))]
    for name, case in (
        (f"op_parse_example[int64-sparse-{IN_CC}", number),
        (f"op_decode_raw[int64-big_endian-{IN_CC}", number),
    ):
        one = occurrence(name, case)
        steps.append((one, Step(one.requests(Side.READER), 0, case)))
    for name, case in ("string-v1", strings), ("float32-v2", long):
        one = occurrence(f"checkpoint_tensors[{name}-{IN_CC}", case, Side.WRITER)
        steps.append((one, Step([request for _, request in one.all_requests], 0, case)))
    for one, step in steps:
        wrong = replace(step, expected=Tensor.telling("int16"))
        assert (has_failed(one, step), has_failed(one, wrong)) == (False, True), one.prepared.cell
    assert has_failed(records, Step([good], 0, REFUSED))


@pytest.mark.parametrize(
    "name",
    [
        f"const_saved_model[complex64-tensor_content-function-{IN_CC}",
        f"const_loaders[int32-tensor_content-top_level-v2_bundle-{IN_CC}",
    ],
)
def test_there_is_no_script_that_could_not_show_its_fault(prepared, name):
    with pytest.raises(BadInputError, match=r"no Python API reaches.*explain"):
        standalone_script(occurrence_of(prepared(name)))


def test_the_command_writes_the_script(pool, prepared, tmp_path):
    def exported(name, finding, script):
        facts = pool.settings, pool.subjects.wheel.pin(), "pinned", finding
        replay = Replay.of(prepared(name).cell, [Tensor.telling("int32")], *facts)
        (tmp_path / "r.json").write_text(to_json(replay))
        return command("replay", tmp_path / "r.json", "--runner=qemu", "--export", script)

    known = f"op_fingerprint[int32-{IN_CC}", "fingerprint-native-bytes"
    assert exported(*known, tmp_path / "r.json").returncode == 2
    assert exported(*known, tmp_path / "bug.py").returncode == 0
    assert "tf.raw_ops.Fingerprint(" in (tmp_path / "bug.py").read_text()
    sound = exported(f"const_saved_model[int32-typed-function-{IN_CC}", None, tmp_path / "no.py")
    assert (sound.returncode, "no longer fails" in sound.stderr) == (2, True)
