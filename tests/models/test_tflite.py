import json

import numpy as np
import pytest

from harness import Client, Tensor, tflite
from harness.protocol import messages
from harness.workers.python.tflite_models import model_holding
from tests.models import samples
from tests.models.samples import ONE_TWO

pytestmark = pytest.mark.s390x
FROM_FILES = ["BuildFromFile", "VerifyAndBuildFromFile", "BuildFromFileDescriptor"]
MODELS = """
    def convert(name, batch=None, **functions):
        module, spec = tf.Module(), tf.TensorSpec([batch, 2])
        signatures = {k: tf.function(f).get_concrete_function(spec) for k, f in functions.items()}
        tf.saved_model.save(module, name, signatures)
        open(f"{name}.tflite", "wb").write(tf.lite.TFLiteConverter.from_saved_model(name).convert())

    def buckets(x):
        return tf.raw_ops.Bucketize(input=x + [1.5, 2.5], boundaries=[2.0, 3.0]) + 1

    convert("two", add=lambda x: x + [1.5, 2.5], both=lambda x: [x * [3.0, 4.0], tf.abs(x)])
    convert("octets", f=lambda x: tf.cast(tf.bitcast(x + [1.5, 2.5], tf.uint8), tf.int32))
    convert("one", 1, f=lambda x: tf.bitcast(x, tf.uint8))
    convert("words", f=lambda x: tf.bitcast(x, tf.int32))
    convert("buckets", f=buckets)
"""


@pytest.fixture(scope="module")
def models(pool, tmp_path_factory):
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("lite"), MODELS)


def test_audit_and_verify_agree_for_each_way_of_loading(models, command):
    result = json.loads(command("audit", models / "two.tflite", "--json")[1])
    assert result["safe_loaders"] == [*FROM_FILES, "flatbuffer_utils.read_model"]
    cautions = {each["finding"] for t in result["tensors"] for each in t["cautions"]}
    assert "lite-buffer-loader" in cautions
    for arguments in ["audit"], ["verify", "--runner=qemu"]:
        status, out, _ = command(*arguments, models / "two.tflite")
        assert (status, "by model_path= (but not by model_content=)" in out.splitlines()[-1]) == (
            0,
            True,
        )
        assert command(*arguments, models / "two.tflite", "--loader", "model_content=")[0] == 1
        assert command(*arguments, models / "two.tflite", "--loader", "Guess")[0] == 2


def test_each_row_is_run_when_the_batch_is_one(models, tmp_path, verify_of):
    rows = np.zeros((64, 2), np.float32)
    np.save(tmp_path / "zeros.npy", rows)
    rows[40] = 1.7
    np.save(tmp_path / "rows.npy", rows)
    [same], [other] = (
        verify_of(models / "one.tflite", inputs=tmp_path / n).outputs
        for n in ("zeros.npy", "rows.npy")
    )
    assert (same.matches, same.rows) == (True, 64)
    assert (other.matches, other.detail.endswith("(in row 41)")) == (False, True)


def test_every_signature_runs(models, verify_of):
    for inputs in {}, {"x": np.ones((5, 2))}:
        result = verify_of(models / "two.tflite", inputs=inputs)
        assert sorted(output.signature for output in result.outputs) == ["add", "both", "both"]
        assert (result.answers, "lite-s390x" in result.endpoints) == ({True}, True)


def test_the_first_op_that_differs_is_the_one_that_audit_names(models, audit_of, verify_of):
    assert [risk.finding for risk in audit_of(models / "octets.tflite").ops] == ["lite-bitcast"]
    [output] = verify_of(models / "octets.tflite").outputs
    assert (output.matches, output.first_differing_node.op) == (False, "BITCAST")
    assert audit_of(models / "words.tflite").ops == []
    assert verify_of(models / "words.tflite").answers == {True}
    assert [risk.op for risk in audit_of(models / "buckets.tflite").ops] == ["BUCKETIZE"]


@pytest.mark.parametrize("lost", [1, 8, 40])
def test_a_file_that_lacks_its_last_bytes(models, tmp_path, command, lost):
    (tmp_path / "m.tflite").write_bytes((models / "two.tflite").read_bytes()[:-lost])
    status, _, err = command("audit", tmp_path / "m.tflite")
    assert (status, "truncated" in err) == (2, True)


def test_a_cut_that_spares_every_tensor(census, tmp_path, command):
    whole = census["tflite-micro-hello-float"]["path"].read_bytes()
    (tmp_path / "m.tflite").write_bytes(whole[:-8])
    assert command("audit", tmp_path / "m.tflite")[0] == 2


def test_weights_in_another_file_are_not_all_well(pool, tmp_path, command):
    tensor = {"_": "TensorT", "type": 0, "shape": [2], "name": "weights", "externalBuffer": 1}
    model = model_holding([{"_": "SubGraphT", "tensors": [tensor], "operators": []}])
    samples.unpack(Client(pool, "full-amd64").ask(messages.WriteTflite(model, [])).files, tmp_path)
    for arguments in ["audit"], ["verify", "--runner=qemu"]:
        status, out, _ = command(*arguments, tmp_path)
        assert (status, "weights" in out, "another file" in out) == (3, True, True)


def test_buffers_behind_the_flatbuffer_are_lost_as_predicted(pool, tmp_path, audit_of, verify_of):
    file = tflite.write_at_offsets(Client(pool, "full-amd64"), [ONE_TWO, Tensor.telling("int8")])
    (tmp_path / "m.tflite").write_bytes(file.content)
    audit = audit_of(tmp_path)
    assert ({t.risks[0].finding for t in audit.tensors}, audit.safe_loaders) == (
        {"lite-offset-buffers"},
        [],
    )
    assert [t.identical for t in verify_of(tmp_path).tensors] == [False, False]
