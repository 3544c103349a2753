"""A sound model is not called broken, and what is forgiven hides no fault."""

from dataclasses import replace

import numpy as np
import pytest

from harness.engine.pool import WorkerPool
from harness.judging.closeness import compare
from harness.judging.distortions import unswapped
from harness.models.inputs.arrays import NamedArrays
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.verify import Options, verify
from harness.patches.edit_rules import Change, Edit, originals_of
from harness.values.tensor import Tensor
from tests.models import samples

pytestmark = pytest.mark.s390x
MODELS = """
    def convert(name):
        open(f"{name}.tflite", "wb").write(tf.lite.TFLiteConverter.from_saved_model(name).convert())

    pair = tf.TensorSpec([2])
    toss = lambda **seed: tf.raw_ops.RandomUniform(shape=[1], dtype=tf.float32, **seed)
    coin = lambda: tf.argmax(tf.concat([toss(), toss()], 0))
    module = tf.Module()
    module.kept = tf.Variable([0.0])
    functions = {f"coin_{n}": lambda: coin() for n in range(8)}
    functions["mixed"] = lambda: {"random": toss(), "seeded": toss(seed=1, seed2=2)}
    functions["kept"] = lambda: module.kept.assign(toss()).read_value()
    functions["rare"] = lambda: tf.argmax(tf.concat([toss(), [0.9999]], 0))
    module.on, one = tf.Variable(True), lambda: tf.constant([1.0])
    either = lambda: tf.cond(module.on, lambda: [toss(), one()], lambda: [toss()] * 2)
    functions["branch"] = lambda: dict(zip(["taken", "not_taken"], either()))
    traced = {name: tf.function(f).get_concrete_function() for name, f in functions.items()}
    tf.saved_model.save(module, "coins", traced)

    w = tf.Variable(np.random.default_rng(0).normal(size=(784, 1024)).astype("f4"))
    product = lambda x: tf.matmul(x * 255, w)
    save("product", lambda x: [product(x), tf.nn.relu(product(x))], tf.TensorSpec([8, 784]), w=w)
    convert("product")
    rest = lambda x: tf.reduce_sum(tf.concat([x, -tf.reverse(x, [0])], 0) * 1e4)
    save("cancelled", rest, tf.TensorSpec([5000]))
    low_bits = lambda x: tf.cast(tf.bitcast(product(x), tf.int32) % 2, tf.float32)
    save("low_bits", low_bits, tf.TensorSpec([8, 784]), w=w)
    save("folded", lambda z: (z * z * 1e30) * 1e9, pair)
    save("square", lambda x: x * x, pair)
    save("root_of_square", lambda x: tf.sqrt(x * x) * 1e20, pair)
    save("total", lambda x: tf.reduce_sum(tf.roll(x, 1, 0) * [1.0, 1.01]), pair)
"""


@pytest.fixture(scope="module")
def models(pool, tmp_path_factory):
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("sound"), MODELS)


def test_randomness_is_read_from_the_graph(models, verify_of):
    outputs = verify_of(models / "coins").outputs
    assert [output.name for output in outputs if output.matches is not None] == [
        "not_taken",
        "seeded",
    ]
    assert all(o.matches or "(RandomUniform) has no seed" in o.detail for o in outputs)
    assert len(outputs) == 14


@pytest.mark.parametrize(
    "name", [pytest.param("product", marks=pytest.mark.slow), "product.tflite", "cancelled"]
)
def test_a_sums_error_is_held_to_the_size_of_its_terms(models, verify_of, name):
    result = verify_of(models / name)
    assert result.answers == {True}, result.outputs
    assert all("terms of its sums" in output.detail for output in result.outputs)


@pytest.mark.slow
def test_an_output_that_rounding_decides_is_not_cleared(models, verify_of):
    [output] = verify_of(models / "low_bits").outputs
    assert output.matches is not True, output


def test_grappler_runs_on_neither_side(models, verify_of):
    result = verify_of(models / "folded", inputs={"z": np.full(2, 1e-10)})
    assert [(output.matches, output.detail) for output in result.outputs] == [(True, None)]


@pytest.mark.parametrize("name", ["square", "root_of_square"])
def test_subnormals_are_named_as_the_cause(models, verify_of, name):
    [output] = verify_of(models / name, inputs={"x": np.full(2, 1e-20)}).outputs
    assert (output.matches, "subnormal" in output.detail) == (False, True), output


def test_a_reversed_const_is_not_blamed_on_subnormals(pool, tmp_path, verify_of):
    model = samples.captured_by_tensorflow(
        pool, tmp_path, Tensor.of_words("float32", [127 << 23, 0])
    )
    [output] = verify_of(model).outputs
    assert (output.matches, "subnormal" in output.detail) == (False, False)


def test_no_slack_lets_a_reversed_value_pass():
    right = Tensor.of_words("float32", [0x01020304, 0x3F80803F])
    assert compare(right, unswapped(right), slack=1e9).difference.startswith("element 0")


@pytest.mark.parametrize(
    ("cpus", "is_the_trees", "matches"),
    [("defined(__s390x__)", True, False), ("1", True, True), ("1", False, False)],
)
def test_a_graph_is_held_to_the_unpatched_tree_on_amd64(pool, models, cpus, is_the_trees, matches):
    no_shift = f"\\g<0>\n#if {cpus}\ncontext->set_output(0, context->input(0)); return;\n#endif\n"
    edit = Edit(
        "core/kernels/roll_op.cc", r"void Compute\(OpKernelContext\* context\).*\n", no_shift
    )
    patch = Change("mine", "", (edit,)).as_patch(originals_of(pool.subjects))
    with WorkerPool(replace(pool.settings, patches=(patch,), cc="pinned")) as faulty:
        if is_the_trees:
            faulty.stock = lambda: faulty  # As in a named tree that has the change.
        options = Options(inputs=NamedArrays("given", {"x": np.array([1.0, 2.0])}))
        [output] = verify(open_model(pool, locate(models / "total")), pool, faulty, options).outputs
        assert "cc-amd64" in faulty.stock().facts
    assert output.matches is matches
    assert "same tree" in output.detail if matches else output.first_differing_node.op == "Roll"


def test_random_weights_that_only_multiply_zeros_do_not_matter(
    census, tmp_path, repair_into, verify_of
):
    repair_into(census["sm-serving-half-plus-two-mkl"]["path"], tmp_path / "out")
    assert verify_of(tmp_path / "out").answers == {True}
