import hashlib
import json
from dataclasses import replace

import pytest

from harness.engine.client import Client
from harness.formats.const_graphs import const_graph
from harness.formats.tensor_protos import tensor_fields
from harness.judging.ledger import Ledger
from harness.models.auditing.audit import audit
from harness.models.auditing.rules import Rules
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.operations import tflite
from harness.values import slices
from harness.values.dtypes import DTYPES
from harness.values.encodings import fit_encoding
from harness.values.tensor import Tensor
from tests.models import samples
from tests.models.samples import ONE_TWO, const, const_model, frozen, node, values

pytestmark = pytest.mark.wheel


def sha256(tensor):
    return None if tensor.strings else hashlib.sha256(tensor.data).hexdigest()


def test_it_agrees_with_the_census_of_public_models(census, audit_of):
    for name, entry in census.items():
        tensors = audit_of(entry["path"]).tensors
        if entry["kind"] == "tflite":
            wide = [t for t in tensors if t.dtype not in ("int8", "uint8", "bool")]
            assert len(wide) == entry["multibyte_buffers"], name
            continue
        wanted = [
            (kind, t.get("where", "checkpoint"), t["name"], t["dtype"], t["shape"], t["sha256"])
            for kind in ("const", "variable")
            for t in entry[f"{kind}s"]
        ]
        found = [(t.kind, t.where, t.name, t.dtype, list(t.shape), t.sha256) for t in tensors]
        assert sorted(found) == sorted(wanted), name


def test_the_command_names_loader_cause_and_value(schema, tmp_path, command):
    model = const_model(schema, tmp_path)
    status, out, _ = command("audit", model)
    assert status == 1
    for part in "TF Serving", "top-level-const", "[1, 2] becomes [16777216, 33554432]":
        assert part in out
    document = json.loads(command("audit", model, "--json")[1])
    assert [t["name"] for t in document["tensors"] if t["at_risk"]] == ["value_0000"]


def test_a_function_const_is_safe_with_a_caution(schema, tmp_path, audit_of, command):
    model = const_model(schema, tmp_path, placement="function")
    [tensor] = values(audit_of(model))
    assert (tensor.at_risk, [c.finding for c in tensor.cautions]) == (False, ["second-load-graph"])
    assert command("audit", model)[0] == 0


def test_luck_is_told_from_safety_and_the_last_element_counts(schema, tmp_path, audit_of):
    zeros = Tensor.of_words("int32", [0] * 300_000)
    late = Tensor.of_words("int32", [0] * 299_999 + [1])
    found = values(audit_of(const_model(schema, tmp_path, [zeros, late, Tensor.telling("uint8")])))
    answers = [(t.at_risk, t.safe_by_luck) for t in found]
    assert answers == [(False, True), (True, False), (False, False)]
    assert found[1].risks[0].element == 299_999


def test_the_rules_are_the_ledgers(schema, tmp_path, pool):
    model = open_model(pool, locate(const_model(schema, tmp_path)))
    others = {k: v for k, v in Ledger.read().findings.items() if k != "top-level-const"}
    assert not any(
        t.at_risk
        for t in audit(replace(model, rules=Rules(Ledger(others), pool.version_of))).tensors
    )


@pytest.mark.parametrize("encoding", ["typed", "splat", "short_typed"])
def test_every_encoding_hashes_as_its_whole_value(schema, tmp_path, audit_of, encoding):
    tensors = [fit_encoding(Tensor.seeded(dtype, [3, 5], 1), encoding) for dtype in DTYPES]
    found = values(audit_of(const_model(schema, tmp_path, tensors, encoding=encoding)))
    assert [(t.sha256, t.at_risk) for t in found] == [(sha256(t), False) for t in tensors]


def test_tensors_in_lists_variants_and_defaults_are_found(schema, tmp_path, audit_of):
    fields = tensor_fields(ONE_TWO, "tensor_content")
    meta_graph = const_graph(schema, [ONE_TWO], "typed", "function")
    nodes = meta_graph.graph_def.node
    nodes.add(name="custom", op="Mine", attr={"table": {"list": {"tensor": [fields]}}})
    variant = {"dtype": 21, "variant_val": [{"tensors": [fields]}]}
    nodes.add(name="list", op="Const", attr={"value": {"tensor": variant}})
    meta_graph.signature_def["serving_default"].defaults["x"].CopyFrom(
        schema.new("TensorProto", **fields)
    )
    tensors = audit_of(samples.write(schema, tmp_path, meta_graph)).tensors
    assert {t.name for t in tensors if t.at_risk} == {
        "custom",
        "list",
        "serving_default/defaults/x",
    }
    assert [t.dtype for t in tensors if t.at_risk is None] == ["variant"]


def test_a_tensor_that_cannot_be_judged_is_not_all_well(schema, tmp_path, command):
    variant = {"name": "v", "op": "Const", "attr": {"value": {"tensor": {"dtype": 21}}}}
    status, out, _ = command("audit", frozen(schema, tmp_path, variant))
    assert (status, "1 part could not be judged" in out) == (3, True)


def test_names_cannot_steer_the_terminal(schema, tmp_path, command):
    out = command("audit", frozen(schema, tmp_path, const("a\x1b[2J\nb"), node("c", "Mine")))[1]
    assert "a\\x1b[2J\\nb" in out


@pytest.mark.parametrize(
    ("version", "writer"),
    [
        ("v1", "full-amd64"),
        ("v2", "full-amd64"),
        pytest.param("v2", "cc-s390x", marks=pytest.mark.s390x),
    ],
)
def test_sliced_and_sharded_checkpoints(pool, tmp_path, audit_of, version, writer):
    tensors = [Tensor.seeded(dtype, [4, 3], 5) for dtype in ("float32", "int64", "complex64")]
    parts = [slices.partition([4, 3], [1, 2])] * 3
    folder = tmp_path / "a [b] é*"
    samples.checkpoint(pool, folder, version, tensors, writer, partitions=parts, shards=2)
    if version == "v1":
        for shard in range(2):
            (folder / f"checkpoint-{shard}").rename(folder / f"checkpoint-0000{shard}-of-00002")
    for path in folder, folder / "checkpoint", *folder.iterdir():
        assert [t.sha256 for t in audit_of(path).tensors] == list(map(sha256, tensors))


def test_a_bfloat16_tflite_buffer_is_at_risk(pool, tmp_path, audit_of):
    tensors = [Tensor.telling(dtype) for dtype in ("float32", "bfloat16", "string")]
    path = tmp_path / "m.tflite"
    path.write_bytes(tflite.write(Client(pool, "full-amd64"), tensors).content)
    found = {t.dtype: (t.is_safe_with("BuildFromFile"), t.sha256) for t in audit_of(path).tensors}
    assert found == {t.dtype.name: (t.dtype.name != "bfloat16", sha256(t)) for t in tensors}
