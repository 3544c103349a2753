import pytest

from harness.engine.client import Client
from harness.errors import BadInputError, CouldNotRunError
from harness.models.reading import graph_files
from harness.models.repairing import repair
from harness.operations import saved_models
from harness.strategies import edge_values
from harness.values.dtypes import SWAPPABLE
from harness.values.tensor import Tensor
from tests.models import samples
from tests.models.samples import KINDS, ONE_TWO, const_model, values

pytestmark = pytest.mark.wheel
NANS = Tensor.of_words("float32", [0x7F800001, 0xFFC12345])
UNKNOWN_FIELD = b"\xc2\x3e\x04mine"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("placement", ["top_level", "function", "attribute"])
def test_every_bit_is_kept(schema, tmp_path, audit_of, repair_into, kind, placement):
    tensors = [NANS, *map(edge_values, SWAPPABLE), Tensor.telling("float8_e5m2")]
    model = const_model(schema, tmp_path / "in", tensors, placement, kind=kind)
    before, result = audit_of(model), repair_into(model, tmp_path / "out")
    after = audit_of(tmp_path / "out")
    assert result.repaired == [tensor for tensor in before.tensors if tensor.at_risk] != []
    assert [t.sha256 for t in after.tensors] == [t.sha256 for t in before.tensors]
    assert {t.at_risk for t in after.tensors} == {False}


@pytest.mark.s390x
def test_the_copy_has_all_but_the_fingerprint_and_loads_on_both(pool, tmp_path, repair_into):
    model = samples.captured_by_tensorflow(pool, tmp_path, ONE_TWO)
    samples.unpack({"assets/a/wörds.txt": b"w", "assets.extra/warmup": b"x"}, model)
    with (model / "saved_model.pb").open("ab") as file:
        file.write(UNKNOWN_FIELD)
    original = contents(model)
    repair_into(model, tmp_path / "out")
    copy = contents(tmp_path / "out")
    assert contents(model) == original
    assert copy["saved_model.pb"].endswith(UNKNOWN_FIELD)
    assert original.keys() - copy.keys() == {"fingerprint.pb"}
    assert [name for name in copy if copy[name] != original[name]] == ["saved_model.pb"]
    files = saved_models.SavedModel({f"model/{n}": data for n, data in copy.items()}, [ONE_TWO])
    for endpoint in "full-amd64", "cc-s390x":
        assert saved_models.load(Client(pool, endpoint), files) == [ONE_TWO]


def test_a_meta_graph_takes_its_checkpoint_along(pool, schema, tmp_path, audit_of, repair_into):
    folder = samples.checkpoint(pool, tmp_path / "in", "v2", [ONE_TWO])
    const_model(schema, folder, kind="MetaGraphDef").rename(folder / "checkpoint.meta")
    repair_into(folder, tmp_path / "fixed.meta")
    before, after = audit_of(folder).tensors, audit_of(tmp_path / "fixed").tensors
    assert [(t.kind, t.sha256) for t in after] == [(t.kind, t.sha256) for t in before]


def test_text_stays_text_unless_it_would_lose_bits(schema, tmp_path, audit_of, repair_into):
    repair_into(const_model(schema, tmp_path / "plain", as_text=True), tmp_path / "a")
    assert list(contents(tmp_path / "a")) == ["saved_model.pbtxt"]
    model = const_model(schema, tmp_path / "nans", [NANS], as_text=True)
    repair_into(model, tmp_path / "b")
    assert list(contents(tmp_path / "b")) == ["saved_model.pb"]
    assert values(audit_of(tmp_path / "b"))[0].sha256 == values(audit_of(model))[0].sha256
    graph = const_model(schema, tmp_path / "graph", [NANS], kind="GraphDef", as_text=True)
    with pytest.raises(BadInputError, match=r"ends in \.pb"):
        repair_into(graph, tmp_path / "c.pbtxt")


def test_all_takes_cautions_too(schema, tmp_path, audit_of, repair_into):
    model = const_model(schema, tmp_path / "in", placement="function")
    assert repair_into(model, tmp_path / "a").repaired == []
    repair_into(model, tmp_path / "b", everything=True)
    assert [(t.encoding, t.cautions) for t in values(audit_of(tmp_path / "b"))] == [("typed", [])]


def test_it_never_overwrites_or_writes_into_the_model(schema, tmp_path, command):
    model = const_model(schema, tmp_path / "in")
    (tmp_path / "dangling").symlink_to("nowhere")
    before = contents(tmp_path)
    for out in model, model / "fixed", tmp_path / "dangling", tmp_path / "no" / "folder":
        assert command("repair", model, "-o", out)[0] == 2
    assert contents(tmp_path) == before
    assert command("repair", model, "-o", tmp_path / "out")[0] == 0


def test_growth_past_the_limit_is_refused(schema, tmp_path, repair_into, monkeypatch):
    model = const_model(schema, tmp_path / "in", [Tensor.of_words("int16", [-2] * 1000)])
    monkeypatch.setattr(graph_files, "PROTOBUF_LIMIT", 9000)  # Each -2 grows to ten bytes.
    with pytest.raises(BadInputError, match="2 GB limit"):
        repair_into(model, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    "fault", [lambda proto, _: proto.ClearField("tensor_content"), lambda *_: None]
)
def test_a_wrong_copy_is_caught_and_removed(schema, tmp_path, repair_into, monkeypatch, fault):
    monkeypatch.setattr(repair, "move_to_typed_field", fault)
    with pytest.raises(CouldNotRunError, match="value_0000"):
        repair_into(const_model(schema, tmp_path / "in"), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
