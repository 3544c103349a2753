"""Which byte order wrote a model, with models that TensorFlow's own code wrote on s390x."""

import hashlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import SWAPPABLE, Client, Tensor, graphs, saved_models, tflite, unswapped
from harness.errors import BadInputError
from harness.formats.const_graphs import const_graph
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.values.arrays import as_tensor
from harness.values.dtypes import as_dtype
from tests.models import samples
from tests.models.samples import ONE_TWO, const, frozen, node, values

pytestmark = pytest.mark.s390x
TENSORS = [Tensor.telling(dtype) for dtype in SWAPPABLE]
INT32 = 3


def saved_on_s390x(pool, folder, tensors, placement, writer="save"):
    client = Client(pool, "py-s390x")
    if writer == "save":
        files = saved_models.save(client, tensors, "tensor_content", placement).files
    elif writer == "builder":
        files = saved_models.save_with_builder(client, tensors, placement).files
    else:
        file = graphs.write_graph(client, writer, tensors, "tensor_content", placement)
        files = {"graph.pb": file.content}
    [name] = (name for name in files if "saved_model" in name or len(files) == 1)
    return samples.unpack(files, folder) / name


def with_big_checkpoint(pool, model):
    folder = samples.checkpoint(pool, model.parent / "variables", "v2", [ONE_TWO], "cc-s390x")
    for file in folder.iterdir():
        file.rename(file.with_name(file.name.replace("checkpoint", "variables")))
    return model


def hashes(tensors):
    return [hashlib.sha256(tensor.data).hexdigest() for tensor in tensors]


def reshaping(schema, folder, *shapes):
    nodes = [node("x", "Placeholder", dtype=INT32)]
    for at, shape in enumerate(shapes):
        nodes += [const(f"s{at}", shape), node(f"y{at}", "Reshape", "x", f"s{at}", T=INT32)]
    return frozen(schema, folder, *nodes)


def test_a_big_endian_header_stops_every_command_until_the_order_is_named(pool, tmp_path, command):
    model = with_big_checkpoint(pool, saved_on_s390x(pool, tmp_path, [ONE_TWO], "top_level"))
    out = tmp_path / "out"
    for arguments in ["audit"], ["verify"], ["repair", "-o", out]:
        status, _, err = command(*arguments, model)
        assert (status, "header says big" in err, "--writer-order" in err) == (2, True, True)
    assert not out.exists()
    status, text, _ = command("audit", model, "--writer-order", "big")
    assert (status, "[1, 2] becomes [16777216, 33554432]" in text) == (1, True)
    assert text.splitlines()[-1].startswith("No: with stock TensorFlow on amd64")
    assert command("repair", model, "-o", out, "--writer-order", "big")[0] == 0
    status, text, _ = command("audit", out, "--json")
    found = {t["sha256"] for t in json.loads(text)["tensors"] if t["name"] == "value_0000"}
    assert (status, found) == (0, {*hashes([ONE_TWO])})


@pytest.mark.parametrize(
    ("writer", "placement"),
    [
        *((w, p) for w in ("save", "GraphDef", "MetaGraphDef") for p in ("top_level", "function")),
        ("save", "attribute"),
        ("builder", "function"),
    ],
)
def test_each_writer_is_undone_exactly(pool, tmp_path, audit_of, repair_into, writer, placement):
    model = saved_on_s390x(pool, tmp_path, TENSORS, placement, writer)
    as_stored, meant = values(audit_of(model, "little")), values(audit_of(model, "big"))
    assert [t.sha256 for t in meant] == hashes(TENSORS)
    assert [t.at_risk for t in meant] == [
        a.sha256 != b.sha256 for a, b in zip(as_stored, meant, strict=True)
    ]
    repair_into(model, tmp_path / "out", order="big")
    copy = audit_of(tmp_path / "out")
    assert ([t.sha256 for t in values(copy)], copy.answers) == (hashes(TENSORS), {True})


def test_verify_loads_it_on_amd64(pool, tmp_path, verify_of, repair_into):
    model = saved_on_s390x(pool, tmp_path, [ONE_TWO], "top_level")
    result = verify_of(model, "big")
    assert [(t.identical, t.loader) for t in values(result)] == [
        (False, "tf.saved_model.load on amd64")
    ]
    assert [output.detail for output in result.outputs] == ["element 0 is 16777216, not 1"]
    repair_into(model, tmp_path / "out", order="big")
    assert verify_of(tmp_path / "out").answers == {True}


def test_a_shape_is_evidence_and_overrules_a_wrong_name(schema, tmp_path, audit_of):
    little = audit_of(reshaping(schema, tmp_path / "l", ONE_TWO))
    assert little.writer_order.basis == "s0 makes sense to y0 only little-endian, as [1, 2]"
    model = reshaping(schema, tmp_path / "b", unswapped(ONE_TWO))
    with pytest.raises(BadInputError, match=r"big-endian machine: s0 .* as \[1, 2\]"):
        audit_of(model)
    for order in "little", "big":  # write_graph would have swapped it.
        with pytest.raises(BadInputError, match="would give wrong values"):
            audit_of(model, order)
    assert [t.sha256 for t in audit_of(model, "big-raw").tensors] == hashes([ONE_TWO])
    with pytest.raises(BadInputError, match="though s1"):
        audit_of(reshaping(schema, tmp_path / "m", unswapped(ONE_TWO), ONE_TWO))


def test_with_no_evidence_the_assumption_is_said(schema, tmp_path, command):
    model = samples.write(
        schema, tmp_path, const_graph(schema, [ONE_TWO], "tensor_content", "function")
    )
    assert "Writer's byte order: little (assumed" in command("audit", model)[1]


def test_a_variable_that_amd64_refuses_is_at_risk_and_hides_no_other(pool, tmp_path, audit_of):
    tensors = [Tensor.telling("float8_e5m2"), ONE_TWO]
    result = audit_of(samples.checkpoint(pool, tmp_path, "v2", tensors, "cc-s390x"))
    assert [(t.at_risk, t.sha256) for t in result.tensors] == [
        (True, None),
        (False, *hashes([ONE_TWO])),
    ]
    assert result.writer_order.name == "big"


def floats(values, dtype="float32"):
    return as_tensor(np.array(values), as_dtype(dtype))


WEIGHTS = floats([0.06, -0.07, 0.32, 0.05])


def test_big_endian_weights_stop_a_repair_and_name_their_order(schema, tmp_path, command):
    x, product = node("x", "Placeholder", dtype=1), node("y", "MatMul", "x", "w", T=1)
    model = frozen(schema, tmp_path, x, const("w", unswapped(WEIGHTS)), product)
    for named in [], ["--writer-order=little"], ["--writer-order=big"]:
        status, _, err = command("repair", model, "-o", tmp_path / "out.pb", "--all", *named)
        assert (status, "fit --writer-order big-raw" in err, "0.0599" in err) == (2, True, True)
    assert not (tmp_path / "out.pb").exists()
    assert command("repair", model, "-o", tmp_path / "out.pb", "--writer-order=big-raw")[0] == 0
    [copy] = json.loads(command("audit", tmp_path / "out.pb", "--json")[1])["tensors"]
    assert [copy["sha256"]] == hashes([WEIGHTS])


def test_a_shape_at_the_top_does_not_vouch_for_a_function(schema, tmp_path, audit_of):
    def with_a_shape(name, tensor):
        meta_graph = const_graph(schema, [tensor], "tensor_content", "function")
        x, reshape = node("x", "Placeholder", dtype=INT32), node("y", "Reshape", "x", "s", T=INT32)
        for fields in x, const("s"), reshape:
            meta_graph.graph_def.node.add(**fields)
        return samples.write(schema, tmp_path / name, meta_graph, "GraphDef")

    model = with_a_shape("big", unswapped(floats([1.5])))
    for named in None, "little", "big-raw":
        with pytest.raises(BadInputError, match=r"fit --writer-order big \("):
            audit_of(model, named)
    assert [t.sha256 for t in values(audit_of(model, "big"))] == hashes([floats([1.5])])
    silent = audit_of(with_a_shape("silent", Tensor.telling("float32")))
    assert silent.writer_order.basis.endswith("assumed for the Consts in functions")


def test_a_user_of_ibms_builds_is_led_to_little(pool, schema, tmp_path, command):
    folder = samples.const_model(schema, tmp_path / "in", [floats([0.4, 0.5, 0.6])])
    with_big_checkpoint(pool, folder / "saved_model.pb")
    for named in [], ["--writer-order=big"], ["--writer-order=big-raw"]:
        status, _, err = command("repair", folder, "-o", tmp_path / "out", *named)
        assert (status, "fit --writer-order little" in err, "IBM" in err) == (2, True, True)
    assert command("repair", folder, "-o", tmp_path / "out", "--writer-order=little")[0] == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@given(seed=st.integers(0, 999), scale=st.sampled_from([0.02, 0.3, 2]))
@settings(max_examples=5)
def test_weights_of_any_dtype_show_their_order(
    schema, tmp_path_factory, audit_of, dtype, seed, scale
):
    weights = floats(np.random.default_rng(seed).normal(0, scale, 100), dtype)
    little, big = (
        frozen(schema, tmp_path_factory.mktemp("order"), const("w", each))
        for each in (weights, unswapped(weights))
    )
    assert "if little-endian" in audit_of(little).writer_order.basis
    with pytest.raises(BadInputError, match="big-raw"):
        audit_of(big)


@pytest.mark.parametrize(
    "odd",
    [
        floats([1e30, -1e30]),
        floats([1e-12, 1e-30]),
        floats([-np.inf, np.inf, np.nan]),
        floats([-3.4028235e38, 3.4028235e38]),
        floats(np.geomspace(1e-44, 1e38, 500)),
        floats(np.linspace(1.6e9, 1.7e9, 50)),
        Tensor.seeded("float32", [1000], 1),
        Tensor.seeded("int64", [1000], 1),
        Tensor.of_words("int32", [0xFF000000, 0xFF0000, 0xFF00, 0xFF]),
    ],
    ids=repr,
)
def test_unusual_values_need_no_flag(schema, tmp_path, audit_of, odd):
    assert audit_of(frozen(schema, tmp_path, const("w", odd))).writer_order.name == "little"


def test_one_reversed_layer_among_sound_ones_is_found(schema, tmp_path, audit_of):
    layers = [floats(np.random.default_rng(seed).normal(0, 0.1, 50)) for seed in range(4)]
    layers[2] = unswapped(layers[2])
    model = frozen(schema, tmp_path, *(const(f"w{at}", each) for at, each in enumerate(layers)))
    with pytest.raises(BadInputError, match=r"w2 in graph .* No writer stores Consts so"):
        audit_of(model)


def test_a_tflite_file_in_the_order_of_s390x_is_refused(pool, tmp_path, command):
    file = tflite.write(Client(pool, "full-amd64"), [unswapped(WEIGHTS)])
    (tmp_path / "m.tflite").write_bytes(file.content)
    status, _, err = command("audit", tmp_path / "m.tflite", "--loader=BuildFromFile")
    assert (status, "if big-endian" in err) == (2, True)


def test_public_models_need_no_flag_and_are_stopped_once_reversed(census, pool, tmp_path, audit_of):
    stopped = 0
    for name, entry in census.items():
        model = open_model(pool, locate(entry["path"]))
        raw = [s for s in model.consts if s.encoding == "tensor_content" and s.dtype.swappable]
        before = [t.sha256 for t in audit_of(entry["path"]).tensors if t.kind == "const"]
        shows = False
        for stored in raw:
            content = b"".join(unswapped(piece).data for piece in stored.pieces())
            shows |= content != stored.proto.tensor_content
            stored.proto.tensor_content = content
        if shows:
            (tmp_path / name).write_bytes(model.graph.proto.SerializeToString())
            with pytest.raises(BadInputError, match="big-raw"):
                audit_of(tmp_path / name)
            assert [t.sha256 for t in audit_of(tmp_path / name, "big-raw").tensors] == before
            stopped += 1
    assert stopped >= 5


def test_a_dead_float16_layer_is_outweighed_by_the_others(schema, tmp_path, audit_of):
    draw = np.random.default_rng(0).normal
    layers = [floats(draw(0, scale, 100), "float16") for scale in (0.1, 1e-6, 0.1)]
    model = frozen(schema, tmp_path, *(const(f"w{at}", each) for at, each in enumerate(layers)))
    assert audit_of(model).writer_order.name == "little"
