"""What `audit` says of an op is what `verify` sees, and `repair` keeps its meaning."""

import numpy as np
import pytest

from tests.models import samples
from tests.models.samples import frozen, node

pytestmark = pytest.mark.s390x
MODELS = """
    def crossed(values):
        return tf.raw_ops.SparseCrossHashed(
            indices=[values.indices], values=[values.values], shapes=[values.dense_shape],
            dense_inputs=[], num_buckets=1000, strong_hash=True, salt=[1, 2],
        ).output_values

    floats, ids = tf.TensorSpec([3, 5]), tf.TensorSpec([2, 3], tf.int64)
    save("arg_max", lambda x: tf.argmax(x, tf.constant(1, tf.int64)), floats)
    save("lucky_axis", lambda x: tf.argmax(x, tf.constant(-1, tf.int64)), floats)
    save("narrow_axis", lambda x: tf.argmax(x, 1), floats)
    save("fingerprint", tf.fingerprint, ids)
    save("text_fingerprint", tf.fingerprint, tf.TensorSpec([2], tf.string))
    save("segments", lambda x: tf.sparse.segment_sum(x, [0], [0], tf.constant(2, tf.int64)), floats)
    save("cross", crossed, tf.SparseTensorSpec([None, 4], tf.int64))
    save("text_cross", crossed, tf.SparseTensorSpec([None, 4], tf.string))
    save("sparse", lambda x: {"y": tf.sparse.reorder(x)}, tf.SparseTensorSpec([None, None]))
    ragged = tf.RaggedTensorSpec([None, None, None], tf.int32)
    firsts = lambda a, x: {"y": tf.gather(x.flat_values, x.row_splits[:-1]), "x": x}
    save("ragged", firsts, floats, ragged)
    features = {"ids": tf.io.VarLenFeature(tf.int64)}
    parsed = lambda x: crossed(tf.io.parse_example(x, features)["ids"])
    save("examples", parsed, tf.TensorSpec([None], tf.string))

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.sparse_placeholder(tf.float32)
        outputs = {"y": tf.tile(x.values, tf.shape(x.dense_shape)), "x": tf.sparse.reorder(x)}
        tf.compat.v1.saved_model.simple_save(session, "declared_sparse", {"x": x}, outputs)
"""


@pytest.fixture(scope="module")
def models(pool, tmp_path_factory):
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("ops"), MODELS)


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("arg_max", "arg-max-axis"),
        ("fingerprint", "fingerprint-native-bytes"),
        pytest.param("segments", "sparse-segment-count", marks=pytest.mark.slow),
    ],
)
def test_an_op_is_named_and_mended(
    pool, models, tmp_path, audit_of, verify_of, repair_into, name, finding
):
    assert [risk.finding for risk in audit_of(models / name).ops] == [finding]
    [output] = verify_of(models / name).outputs
    assert (output.matches, output.first_differing_node.op) == (
        False,
        audit_of(models / name).ops[0].op,
    )
    result = repair_into(models / name, tmp_path / "out")
    assert ([risk.finding for risk in result.ops_repaired], result.answers) == ([finding], set())
    assert audit_of(tmp_path / "out").answers <= {True}
    assert verify_of(tmp_path / "out").answers == {True}
    before, after = (
        samples.outputs_on_amd64(pool, path) for path in (models / name, tmp_path / "out")
    )
    assert before == after != {}


@pytest.mark.slow
@pytest.mark.parametrize(("fix", "status"), [("arg-max-axis", 0), ("top-level-const", 1)])
def test_a_patch_clears_an_op_only_if_it_mends_it(models, tmp_path, command, fix, status):
    (patch := tmp_path / "fix.diff").write_text(command("patch", fix)[1])
    found, out, _ = command("verify", models / "arg_max", "--runner=qemu", "--patch", patch)
    assert (found, "arg-max-axis" in out) == (status, bool(status)), out


@pytest.mark.parametrize("name", ["cross", pytest.param("examples", marks=pytest.mark.slow)])
def test_an_op_that_cannot_be_mended(models, tmp_path, command, verify_of, name):
    status, out, _ = command("audit", models / name)
    assert (status, "SparseCrossHashed" in out, "replace SparseCrossHashed" in out) == (
        1,
        True,
        True,
    )
    status, out, _ = command("repair", models / name, "-o", tmp_path / "out")
    assert (status, "Ops that cannot be rewritten" in out) == (1, True)
    [output] = verify_of(tmp_path / "out").outputs
    assert (output.matches, output.first_differing_node.op) == (False, "SparseCrossHashed")


@pytest.mark.parametrize("name", ["lucky_axis", "narrow_axis", "text_fingerprint", "text_cross"])
def test_the_same_ops_are_safe_with_other_inputs(models, tmp_path, audit_of, verify_of, name):
    assert audit_of(models / name).ops == []
    assert [output.matches for output in verify_of(models / name).outputs] == [True]


@pytest.mark.parametrize(
    ("name", "count"),
    [("sparse", 3), ("ragged", 4), pytest.param("declared_sparse", 4, marks=pytest.mark.slow)],
)
def test_sparse_and_ragged_inputs_are_made_and_outputs_compared(
    models, tmp_path, verify_of, repair_into, name, count
):
    repair_into(models / name, tmp_path / "out")
    outputs = verify_of(tmp_path / "out").outputs
    assert [output.matches for output in outputs] == [True] * count, outputs


def test_inputs_that_cannot_be_guessed_are_described(schema, tmp_path, verify_of):
    shape = samples.const("shape", samples.Tensor.of_words("int32", [7, 11]), "typed")
    x = node("x", "Placeholder", dtype=1)
    x["attr"]["shape"] = {"shape": {"dim": [{"size": -1}, {"size": 11}]}}
    model = frozen(schema, tmp_path, x, shape, node("y", "Reshape", "x", "shape", T=1))
    assert verify_of(model).outputs[0].detail.endswith("Give --inputs, with x: float32[?, 11].")
    assert verify_of(model, inputs={"x": np.ones((7, 11))}).answers == {True}
