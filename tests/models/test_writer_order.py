"""Models that TensorFlow's own code wrote on s390x."""

import hashlib
import json

import pytest

from harness import SWAPPABLE, Client, Tensor, graphs, saved_models, unswapped
from harness.errors import BadInputError
from harness.formats.const_graphs import const_graph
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
    assert "at risk on amd64" in text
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
