"""No all-clear for what did not run, or for a fault that the inputs could not show."""

import json

import numpy as np
import pytest

from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.signatures import signatures_in
from tests.models import samples
from tests.models.samples import frozen, node

pytestmark = pytest.mark.s390x
MODELS = """
    def convert(name, function, spec):
        module, concrete = tf.Module(), tf.function(function).get_concrete_function(spec)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], module)
        converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
        open(f"{name}.tflite", "wb").write(converter.convert())

    pairs, ids = tf.TensorSpec([2, 2]), tf.TensorSpec([2, 3], tf.int64)
    best = lambda x: tf.argmax(x * tf.eye(2), tf.constant(1, tf.int64))
    save("two_classes", best, pairs)
    extra = lambda f: tf.function(f, input_signature=[pairs])
    save("faulty_extra", lambda x: x + x, pairs, classify=extra(best))
    save("other_extra", lambda x: x + x, pairs, root=extra(lambda x: tf.sqrt(x)))
    save("alike_extra", lambda x: x + x, pairs, thrice=extra(lambda x: x + x + x))
    compiled = tf.function(lambda x: x + x, jit_compile=True)
    save("compiled", lambda x: compiled(x), pairs)

    raw = tf.io.serialize_tensor([1, 2]).numpy()
    typed = tf.make_tensor_proto(258).SerializeToString()
    for name, proto in {"raw": raw, "typed": typed, "captured": tf.constant(raw)}.items():
        save(f"parses_{name}", lambda: tf.io.parse_tensor(proto, tf.int32))
    save("parses_input", lambda x: tf.io.parse_tensor(x, tf.int32), tf.TensorSpec([], tf.string))

    save("adds", lambda x: x + x, ids)
    save("looks_up", lambda x, y: [tf.gather(tf.range(2000), x), tf.gather([5, 6], y)], ids, ids)
    save("fills", lambda x: tf.reduce_sum(tf.fill(x[0] + 1, 1)), ids)
    count = lambda n: tf.while_loop(lambda i: i != n, lambda i: [i + 1], [0])
    save("loops", count, tf.TensorSpec([], tf.int32))

    with tf.Graph().as_default() as graph:
        fed = lambda name: tf.compat.v1.placeholder(tf.int64, name=name)
        tf.raw_ops.SparseCrossHashed(
            indices=[fed("at")], values=[fed("ids")], shapes=[fed("shape")], dense_inputs=[],
            num_buckets=1000, strong_hash=True, salt=fed("salt"), name="cross",
        )
        tf.io.write_graph(graph, ".", "cross.pb", as_text=False)

    convert("flex_fault", lambda x: tf.fingerprint(x), ids)
    convert("flex", lambda x: tf.math.erf(x), pairs)
"""


@pytest.fixture(scope="module")
def models(pool, tmp_path_factory):
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("unrun"), MODELS)


def test_a_known_fault_counts_though_the_inputs_miss_it(models, command):
    status, out, _ = command("verify", models / "two_classes", "--runner=qemu")
    assert (status, "1 match, 0 differ" in out, "arg-max-axis" in out) == (1, True, True)


def test_saved_functions_that_did_not_run_are_named(models, verify_of):
    names = "faulty_extra", "other_extra", "alike_extra"
    faulty, other, alike = (verify_of(models / name) for name in names)
    assert ([op.finding for op in faulty.ops], faulty.answers) == (
        ["arg-max-axis"],
        {True, False, None},
    )
    assert faulty.gaps[0].endswith(": classify")
    assert other.gaps == ["saved functions that no signature calls, with Sqrt: root"]
    assert (alike.answers, alike.not_checked[-1].endswith(": thrice")) == ({True}, True)
    assert verify_of(models / "faulty_extra", signatures=["serving_default"]).answers == {True}


def test_every_output_of_the_last_node_is_compared(models, verify_of):
    inputs = {"at": [[0, 0], [1, 0]], "ids": [3, 4], "shape": [2, 1], "salt": [1, 2]}
    result = verify_of(models / "cross.pb", inputs={k: np.array(v) for k, v in inputs.items()})
    outputs = {output.name: output.matches for output in result.outputs}
    assert outputs == {"cross": True, "cross:1": False, "cross:2": True}


def test_xla_is_not_said_to_have_run(models, verify_of):
    result = verify_of(models / "compiled")
    assert (result.answers, "jit_compile" in result.gaps[0]) == ({True, None}, True)


def test_a_loader_that_only_audit_judges_is_a_gap(schema, tmp_path, verify_of):
    model = samples.const_model(schema, tmp_path, [samples.ONE_TWO], "function")
    saved = schema.parse("SavedModel", (model / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].ClearField("object_graph_def")
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert [gap.partition(":")[0] for gap in verify_of(model).gaps] == ["tf.saved_model.load"]


def test_a_flex_op_is_named_and_has_its_tensorflow_ops_faults(models, command):
    status, out, _ = command(
        "audit", models / "flex_fault.tflite", "--loader=BuildFromFile", "--json"
    )
    [risk] = json.loads(out)["ops"]
    assert (status, risk["op"], risk["finding"]) == (
        1,
        "FlexFingerprint",
        "fingerprint-native-bytes",
    )
    for arguments in ["audit", "--loader=BuildFromFile"], ["verify", "--runner=qemu"]:
        status, out, _ = command(*arguments, models / "flex.tflite")
        assert (status, "FlexErf" in out, "Flex delegate" in out) == (3, True, True)


def test_audit_names_a_custom_op(models, schema, tmp_path, command):
    x = node("x", "Placeholder", dtype=7)
    status, out, _ = command("audit", frozen(schema, tmp_path, x, node("y", "NormalizeUTF8", "x")))
    assert (status, "the op NormalizeUTF8" in out) == (3, True)
    content = (models / "flex_fault.tflite").read_bytes()
    renamed = content.replace(b"\x0f\0\0\0FlexFingerprint", b"\x0e\0\0\0ParseExampleV2\0")
    (tmp_path / "m.tflite").write_bytes(renamed)
    status, out, _ = command("audit", tmp_path / "m.tflite", "--loader=BuildFromFile")
    assert (status, "the op ParseExampleV2: it is a custom op" in out) == (3, True)


@pytest.mark.parametrize(
    ("name", "at_risk"), [("raw", False), ("captured", False), ("typed", True), ("input", True)]
)
def test_only_a_proto_that_may_be_typed_is_at_risk(models, audit_of, verify_of, name, at_risk):
    assert [op.at_risk for op in audit_of(models / f"parses_{name}").ops] == [True] * at_risk
    if name != "input":
        assert [o.matches for o in verify_of(models / f"parses_{name}").outputs] == [not at_risk]


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("adds", [(1 << 56, 1 << 62)]),
        ("looks_up", [(250, 2000), (0, 2)]),
        ("fills", [(1, 4)]),
        ("loops", [(1, 4)]),
    ],
)
def test_generated_integers_are_as_large_as_the_model_takes(pool, models, name, ranges):
    model = open_model(pool, locate(models / name))
    [signature] = signatures_in(model.graph, model.op_definitions)
    last = GraphRun(model, signature, {}, 0).samples()[-1]
    for tensor, (least, bound) in zip(last.inputs.values(), ranges, strict=True):
        assert np.all((least <= tensor.words) & (tensor.words < bound)), tensor
