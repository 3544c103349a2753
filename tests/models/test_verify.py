import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import strategies
from harness.engine.client import Client
from harness.errors import BadInputError
from harness.formats.const_graphs import add_one_to_outputs, const_graph
from harness.judging.closeness import compare
from harness.operations import tflite
from harness.values.cells import ENCODINGS
from harness.values.dtypes import DTYPES
from harness.values.encodings import fit_encoding
from harness.values.tensor import Tensor
from tests.models import samples
from tests.models.samples import KINDS, ONE_TWO, const, const_model, frozen, node

INT32, FLOAT32 = 3, 1


def assert_predicted(audit, verification):
    """Tensor by tensor: wrong just where audit said so for that loader, and with those bits."""
    assert len(audit.tensors) == len(verification.tensors)
    for predicted, seen in zip(audit.tensors, verification.tensors, strict=True):
        risks = [risk for risk in predicted.risks if risk.loader == seen.loader]
        assert (seen.sha256, seen.identical) == (predicted.sha256, not risks), seen
        for risk in risks:
            assert risk.becomes_sha256 == seen.loaded_sha256
            assert risk.effect == "wrong_value" or seen.detail.startswith(risk.effect)


@pytest.mark.s390x
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("placement", ["top_level", "function", "attribute"])
@settings(max_examples=3)
@given(data=st.data())
def test_audit_predicts_what_s390x_does(
    schema, tmp_path_factory, audit_of, verify_of, kind, placement, data
):
    for encoding in "tensor_content", data.draw(st.sampled_from(ENCODINGS[1:])):
        dtypes = [d for d in DTYPES if (d.name, encoding) != ("string", "tensor_content")]
        drawn = st.lists(st.sampled_from(dtypes).flatmap(strategies.tensors), max_size=6)
        tensors = [*map(Tensor.telling, dtypes), *data.draw(drawn)]
        fitted = [fit_encoding(tensor, encoding) for tensor in tensors]
        folder = tmp_path_factory.mktemp("model")
        model = const_model(schema, folder, fitted, placement, encoding, kind=kind)
        assert_predicted(audit_of(model), verify_of(model, stored_only=True))


@pytest.mark.s390x
def test_audit_predicts_checkpoints_and_tflite_too(pool, tmp_path, audit_of, verify_of):
    large = Tensor.seeded("float32", [2_500_001], 1)
    v2 = samples.checkpoint(pool, tmp_path / "2", "v2", [*map(Tensor.telling, DTYPES), large])
    v1 = samples.checkpoint(pool, tmp_path / "1", "v1", [ONE_TWO]) / "checkpoint-0"
    buffers = [Tensor.telling(dtype) for dtype in ("float32", "bfloat16", "string", "complex64")]
    (tmp_path / "m.tflite").write_bytes(tflite.write(Client(pool, "full-amd64"), buffers).content)
    for path, wrong in (v2, 2), (v1, 0), (tmp_path / "m.tflite", 1):
        result = verify_of(path)
        assert_predicted(audit_of(path), result)
        assert [tensor.identical for tensor in result.tensors].count(False) == wrong


@pytest.mark.s390x
def test_the_command_fails_a_captured_constant_and_passes_its_repair(
    pool, tmp_path, command, verify_of, repair_into
):
    model = samples.captured_by_tensorflow(pool, tmp_path, ONE_TWO)
    status, out, _ = command("verify", model, "--json", "--runner", "qemu")
    [output] = json.loads(out)["outputs"]
    assert (status, output["matches"]) == (1, False)
    assert output["first_differing_node"] == {"where": "graph", "name": "Const", "op": "Const"}
    repair_into(model, tmp_path / "out")
    assert verify_of(tmp_path / "out").answers == {True}


@pytest.mark.s390x
def test_the_first_differing_node_may_be_inside_a_function(schema, tmp_path, verify_of):
    meta_graph = const_graph(schema, [ONE_TWO], "tensor_content", "nested_function")
    add_one_to_outputs(meta_graph.graph_def.library.function[0])
    [output] = verify_of(samples.write(schema, tmp_path, meta_graph, "GraphDef")).outputs
    place = output.first_differing_node
    assert (output.matches, place.where, place.name) == (False, "inner_consts", "value_0000")


@pytest.mark.s390x
def test_a_refusal_caused_by_a_wrong_const_is_traced_to_it(schema, tmp_path, verify_of):
    x = node("x", "Placeholder", dtype=INT32)
    reshape = node("y", "Reshape", "x", "shape", T=INT32, Tshape=INT32)
    [output] = verify_of(frozen(schema, tmp_path, x, const("shape"), reshape)).outputs
    assert (output.matches, output.first_differing_node.name) == (False, "shape")
    assert output.detail.startswith("refusal")


@pytest.mark.s390x
def test_kernels_are_built_and_ops_that_cannot_be_are_named(schema, tmp_path, verify_of):
    meta_graph = schema.new("MetaGraphDef")
    nodes = [
        node("x", "Placeholder", dtype=INT32),
        const("shape", Tensor.of_words("int32", [-1, 1]), "typed"),
        node("built", "Reshape", "x", "shape", T=INT32, Tshape=INT32),
        node("custom", "MyOwnOp", "x"),
    ]
    for fields in nodes:
        meta_graph.graph_def.node.add(**fields)
    for name in "built", "custom":
        signature = meta_graph.signature_def[name]
        signature.inputs["x"].name, signature.inputs["x"].dtype = "x:0", INT32
        signature.inputs["x"].tensor_shape.dim.add(size=-1)
        signature.outputs["y"].name = f"{name}:0"
    result = verify_of(samples.write(schema, tmp_path, meta_graph), inputs={"x": np.arange(5)})
    answers = {output.signature: output.matches for output in result.outputs}
    assert answers == {"built": True, "custom": None}
    assert "custom op" in result.ops_not_checked["MyOwnOp"]
    assert [tensor.identical for tensor in result.tensors] == [True]


@pytest.mark.s390x
def test_given_inputs_are_really_used(schema, tmp_path, verify_of):
    x = node("x", "Placeholder", dtype=FLOAT32)
    model = frozen(schema, tmp_path, x, node("y", "Identity", "x", T=FLOAT32))
    assert [output.matches for output in verify_of(model).outputs] == [True]
    [output] = verify_of(model, inputs={"x": np.full(3, np.nan)}).outputs
    assert (output.matches, "all NaN" in output.detail) == (None, True)
    for inputs, cause in ({"z": np.ones(1)}, "no input"), ({"x": np.array(["a"])}, "its dtype"):
        with pytest.raises(BadInputError, match=cause):
            verify_of(model, inputs=inputs)


@pytest.mark.parametrize(
    ("reference", "other", "agree"),
    [
        ([1, 0], [1.00001, 0.00001], True),
        ([1, 0], [1.001, 0], False),
        ([1e-9, 2e-9], [0, 0], False),
        ([1e9, 1], [1e9, 2], False),
        ([np.nan, np.inf], [np.nan, np.inf], True),
        ([1, np.inf], [np.nan, np.inf], False),
        ([1, np.inf], [1, -np.inf], False),
        ([1, 1], [1], False),
    ],
)
def test_rounding_is_forgiven_and_nothing_else(reference, other, agree):
    pair = (
        Tensor.of_words("float32", np.array(v, "f4").view("u4").tolist())
        for v in (reference, other)
    )
    assert (compare(*pair).difference is None) == agree


@pytest.mark.slow
@pytest.mark.s390x
def test_public_models_load_as_predicted_and_rightly_after_repair(
    census, tmp_path, audit_of, verify_of, repair_into
):
    for name, entry in census.items():
        assert_predicted(audit_of(entry["path"]), verify_of(entry["path"], stored_only=True))
        if entry.get("consts"):
            out = tmp_path / (name if entry["kind"] == "sm" else f"{name}.meta")
            repair_into(entry["path"], out)
            assert verify_of(out, stored_only=True).answers == {True}, name


@pytest.mark.slow
@pytest.mark.s390x
def test_repaired_public_models_give_the_same_outputs_on_amd64(census, pool, tmp_path, repair_into):
    compared = 0
    for name, entry in census.items():
        out = tmp_path / (name if entry["kind"] == "sm" else f"{name}.meta")
        if entry.get("consts") and repair_into(entry["path"], out, everything=True).repaired:
            original, copy = (samples.outputs_on_amd64(pool, path) for path in (entry["path"], out))
            assert copy == original, name
            compared += len(original)
    assert compared > 0


@pytest.mark.slow
@pytest.mark.s390x
@pytest.mark.parametrize("name", ["sm-ibm-simplemm", "sm-serving-half-plus-two-tf2"])
def test_public_models_run(census, verify_of, name):
    result = verify_of(census[name]["path"])
    assert (result.answers, bool(result.outputs)) == ({True}, True)


@pytest.mark.slow
@pytest.mark.s390x
@pytest.mark.parametrize("name", ["cnn", "text", "transformer", "mobilenet"])
def test_every_output_of_a_keras_model_is_checked(tmp_path, verify_of, repair_into, name):
    script = Path(__file__).parents[2] / "benchmarks/keras_models.py"
    subprocess.run([sys.executable, script, tmp_path, name], check=True, capture_output=True)
    if name == "cnn":
        before = verify_of(tmp_path / name, signatures=["serve"])
        assert [(o.matches, o.first_differing_node.op) for o in before.outputs] == [
            (False, "Const")
        ]
        assert "normalization" in next(t for t in before.tensors if not t.identical).used_by[0]
    repair_into(tmp_path / name, tmp_path / "out")
    for path in tmp_path / "out", *tmp_path.glob("*.tflite"):
        result = verify_of(path)
        assert (result.answers, bool(result.outputs)) == ({True}, True), result.outputs
