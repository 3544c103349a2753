"""Exported scripts, run for real on the whole of TensorFlow.

That exists only for amd64, where a script of a byte-order fault must exit 0. With `sys.byteorder`
set to "big", TensorFlow's Python swaps as it does on s390x, and the faults of that code show.
"""

import json
import subprocess
from dataclasses import replace

import pytest

from harness.engine.batches import PreparedCell
from harness.engine.scenario import bundled_scenarios
from harness.engine.trial import REFUSED
from harness.environments import wheels
from harness.errors import BadInputError
from harness.judging.ledger import Ledger
from harness.judging.observations import Check
from harness.reports.replays import Replay
from harness.reports.scripts import script_of, standalone_script
from harness.reports.scripts.faults import Fault, FaultyRequests
from harness.reports.scripts.reading import reading_code
from harness.reports.scripts.writing import writing_code
from harness.reports.storage import to_json
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Side
from harness.values.tensor import Tensor
from tests.reports.samples import HOSTILE

pytestmark = pytest.mark.s390x
RUN_EACH = """
import json, runpy, sys
import tensorflow
statuses = []
for script, sys.byteorder in json.loads(sys.argv[1]):
    try:
        runpy.run_path(script)
    except SystemExit as end:
        statuses.append(int(end.code))
print(json.dumps(statuses))
"""
READ, WRITE = "full-amd64-to-py-s390x]", "py-s390x-to-full-amd64]"
IN_CC = "full-amd64-to-cc-s390x]"
# For each cell, the exit status on amd64, and that with Python's swaps turned on.
KNOWN_FAULTS = {
    f"const_saved_model[complex64-tensor_content-function-{READ}": [0, 1],
    f"const_saved_model[complex64-tensor_content-nested_function-{WRITE}": [0, 1],
    f"const_saved_model[int32-tensor_content-top_level-{IN_CC}": [0, 0],
    f"const_saved_model[int32-tensor_content-top_level-{WRITE}": [0, 0],
    f"const_saved_model[int32-tensor_content-attribute-{WRITE}": [0, 0],
    f"const_loaders[complex64-tensor_content-function-load_graph-{READ}": [0, 1],
    f"const_frozen_graph[int32-tensor_content-top_level-{IN_CC}": [0, 0],
    f"const_public_api[qint16-tensor_content-top_level-{READ}": [1, 1],
    f"proto_meta_graph[complex64-tensor_content-function-text-{READ}": [0, 1],
    f"proto_meta_graph[int32-tensor_content-function-binary-{WRITE}": [0, 1],
    "proto_write_graph[complex64-tensor_content-top_level-text-py-s390x-to-py-s390x]": [0, 1],
    f"checkpoint_tensors[float8_e5m2-v2-{IN_CC}": [0, 0],
    f"op_bitcast[complex64-to_uint8-{IN_CC}": [0, 0],
    f"op_bitcast[complex128-from_uint8-{IN_CC}": [0, 0],
    f"op_fingerprint[int32-{IN_CC}": [0, 0],
    f"op_parse_tensor[int32-typed-{IN_CC}": [0, 0],
    f"tflite_buffers[bfloat16-{READ}": [0, 0],
    f"tflite_buffers[bfloat16-{WRITE}": [0, 0],
}


@pytest.fixture(scope="module")
def prepared(pool):
    scenarios, ledger = bundled_scenarios(), Ledger.read()
    cells = {c.id: c for scenario in scenarios.values() for c in scenario.cells(stock_endpoints())}
    return lambda name: PreparedCell(pool, ledger, scenarios[cells[name].scenario], cells[name])


def replay_of(prepared):
    cases = [Tensor.telling(prepared.cell.dtype)]
    (judgement,) = prepared.run(cases).judgements
    finding = next(iter(judgement.seen), None)
    return Replay.of(
        prepared.cell,
        cases,
        prepared.pool.settings,
        prepared.pool.subjects.wheel.version(),
        "pinned",
        finding,
    )


def run_all(pool, folder, scripts):
    """Each is its text and a byte order. One process serves, as importing TensorFlow is slow."""
    listed = []
    for at, (text, order) in enumerate(scripts):
        (folder / f"{at}.py").write_text(text)
        listed.append([str(folder / f"{at}.py"), order])
    site = pool.subjects.cache.get(wheels.wheel(pool.subjects.wheel.version())) / "site"
    command = [*wheels.python_with(site), RUN_EACH, json.dumps(listed)]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout.splitlines()[-1]), ran.stdout


def test_scripts_of_known_faults_exit_1_exactly_while_wrong(pool, prepared, tmp_path):
    texts = [standalone_script(one, replay_of(one)) for one in map(prepared, KNOWN_FAULTS)]
    assert not [text for text in texts if "harness" in text or len(text.splitlines()) > 130]
    runs = [(text, order) for text in texts for order in ("little", "big")]
    statuses, printed = run_all(pool, tmp_path, runs)
    pairs = map(list, zip(statuses[::2], statuses[1::2], strict=True))
    assert dict(zip(KNOWN_FAULTS, pairs, strict=True)) == KNOWN_FAULTS
    assert "expected: [2] 0x04030201 0x08070605 0x0c0b0a09 0x100f0e0d" in printed
    assert "observed: [2] 0x05060708 0x01020304 0x0d0e0f10 0x090a0b0c" in printed


def test_scripts_of_steps_that_have_no_known_fault_tell_right_from_wrong(pool, prepared, tmp_path):
    def fault(name, case, side=Side.READER):
        requests = prepared(name).run([case]).requests
        return Fault(prepared(name), [case], Check(side, HOSTILE, HOSTILE, HOSTILE), requests)

    number, long = Tensor.telling("int64"), Tensor.seeded("float32", [3, 91], 1)
    strings = Tensor.of_strings([HOSTILE.encode() + b'"""\\', b"\0"])
    records = fault(f"op_tfrecord[{IN_CC}", strings.strings)
    steps = [
        (records, records.requests[:1], strings),
        (records, records.requests[1:], REFUSED),
    ]
    for name, case in (
        (f"op_parse_example[int64-sparse-{IN_CC}", number),
        (f"op_decode_raw[int64-big_endian-{IN_CC}", number),
        (f"checkpoint_variables[int64-{IN_CC}", number),
    ):
        steps.append((one := fault(name, case), one.requests, case))
    for name, case in ("string-v1", strings), ("float32-v2", long):
        one = fault(f"checkpoint_tensors[{name}-{IN_CC}", case, Side.WRITER)
        steps.append((one, [request for _, request in one.all_requests], case))
    codes = [
        (one, reading_code(one, FaultyRequests(requests, 0, expected)))
        for one, requests, right in steps
        for expected in (right, Tensor.telling("int16"))
    ]
    writer = fault(f"const_saved_model[string-typed-function-{READ}", strings, Side.WRITER)
    code = writing_code(writer)
    codes += [(writer, code), (writer, replace(code, expected="b''"))]
    statuses, _ = run_all(pool, tmp_path, [(script_of(*pair), "little") for pair in codes])
    assert statuses == [0, 1] * (len(steps) + 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (f"const_saved_model[complex64-tensor_content-function-{IN_CC}", "no Python API reaches"),
        (f"const_loaders[int32-tensor_content-top_level-v2_bundle-{IN_CC}", "no Python API"),
        (f"const_saved_model[int32-typed-function-{IN_CC}", "no longer fails"),
    ],
)
def test_there_is_no_script_that_could_not_show_its_fault(prepared, name, message):
    with pytest.raises(BadInputError, match=message):
        standalone_script(prepared(name), replay_of(prepared(name)))


def test_the_command_writes_the_script(prepared, command, tmp_path):
    (tmp_path / "r.json").write_text(to_json(replay_of(prepared(f"op_fingerprint[int32-{IN_CC}"))))
    assert command("replay", "r.json", "--export", "r.json").status == 2
    assert command("replay", "r.json", "--runner=qemu", "--export", "bug.py").status == 0
    assert "tf.raw_ops.Fingerprint(" in (tmp_path / "bug.py").read_text()
