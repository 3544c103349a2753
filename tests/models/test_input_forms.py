import codecs

import pytest

from harness.engine.client import Client
from harness.errors import BadInputError
from harness.formats.const_graphs import const_graph
from harness.formats.records import record_file
from harness.models.reading import graph_files
from harness.operations import tflite
from tests.models import samples
from tests.models.samples import KINDS, ONE_TWO, const, const_model, frozen

pytestmark = pytest.mark.wheel
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.mark.parametrize("kind", KINDS)
def test_untidy_text_reads_like_binary(schema, tmp_path, audit_of, kind):
    clean = audit_of(const_model(schema, tmp_path / "clean", kind=kind))
    model = const_model(schema, tmp_path / "mon modèle", kind=kind, as_text=True)
    [file] = (tmp_path / "mon modèle").iterdir()
    untidy = ("# café\n\n".encode() + file.read_bytes()).replace(b"\n", b" # why\r\n")
    file.write_bytes(codecs.BOM_UTF8 + untidy)
    result = audit_of(model)
    assert (result.kind, result.tensors) == (kind, clean.tensors)
    assert result.gaps == ["the graph: TensorFlow refuses text that begins with a byte-order mark"]


def test_text_with_an_expanded_any(schema, tmp_path, audit_of):
    path = const_model(schema, tmp_path, kind="MetaGraphDef", as_text=True)
    asset = '[type.googleapis.com/tensorflow.AssetFileDef] { filename: "a" }'
    collection = f'collection_def {{ key: "k" value {{ any_list {{ value {{ {asset} }} }} }} }}'
    path.write_text(path.read_text() + collection)
    assert any(tensor.at_risk for tensor in audit_of(path).tensors)


def test_a_serving_folder_gives_its_highest_version_and_says_so(schema, tmp_path, audit_of):
    const_model(schema, tmp_path / "9", placement="function")
    const_model(schema, tmp_path / "10")
    result = audit_of(tmp_path)
    assert result.model == str(tmp_path / "10")
    assert result.not_checked[0].startswith("version 9")


def test_any_file_of_a_saved_model_names_it(schema, tmp_path, audit_of):
    const_model(schema, tmp_path)
    samples.unpack({"assets/header.pb": b"\x08\x01", "fingerprint.pb": b"\x08\x01"}, tmp_path)
    assert {audit_of(path).model for path in tmp_path.rglob("*")} == {str(tmp_path)}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("saved_model.pb", POINTER, "Git LFS pointer"),
        ("m.tflite", POINTER, "Git LFS pointer"),
        ("m.keras", b"PK\x03\x04....", "truncated or damaged"),
        ("m.h5", b"\x89HDF\r\n\x1a\n", "Keras"),
        ("m.pb", b"", "empty"),
        ("data.pb", record_file([b"one", b"two"]), "is a TFRecord file"),
        ("saved_model.pb", b'meta_graphs { graph_def { node { name: "a" op: "b" } } }', "is text"),
        ("m.pb", b"\x08\x01", "holds no graph"),
        ("saved_model.pb", b"\x08\x01", "not a SavedModel"),
        ("notes.md", b"Dear reader", "not a TensorFlow model"),
        ("m.pbtxt", b'node { name: "a" op: "b', "truncated or damaged text"),
        ("m.pbtxt", b"node { " + b"attr { value { func { " * 5000, "nest more than 100"),
        ("m.pbtxt", "node { }".encode("utf-16"), "UTF-8"),
        ("checkpoint", b'model_checkpoint_path: "unclosed', "no text proto"),
        ("checkpoint", b'other { model_checkpoint_path: "a" }', "names no checkpoint"),
        ("m.index", b"x", "shard is missing"),
        ("checkpoint", b'model_checkpoint_path: "/elsewhere/gone"', "no file, folder or"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_gets_its_cause(tmp_path, command, name, content, cause):
    (tmp_path / name).write_bytes(content)
    status, out, err = command("audit", tmp_path / name)
    assert (status, out, cause in err) == (2, "", True), err


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_graph(schema, tmp_path, audit_of, kind):
    model = const_model(schema, tmp_path, kind=kind)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(BadInputError, match="truncated"):
        audit_of(model)


def test_a_truncated_tflite_file(pool, tmp_path, audit_of):
    content = tflite.write(Client(pool, "full-amd64"), [ONE_TWO]).content
    (tmp_path / "m.tflite").write_bytes(content[: len(content) // 2])
    with pytest.raises(BadInputError, match="truncated"):
        audit_of(tmp_path)


@pytest.mark.parametrize(
    ("part", "damage", "cause"),
    [
        ("data-00001-of-00002", lambda _: None, "00001-of-00002 is missing"),
        ("data-00001-of-00002", lambda _: POINTER, "Git LFS pointer"),
        ("data-00001-of-00002", lambda data: data[:-1], "truncated or damaged"),
        ("data-00001-of-00002", lambda data: data[::-1], "(?i)checksum"),
        ("index", lambda _: None, "index .* is missing"),
        ("index", lambda data: data[:-1], "truncated"),
        ("index", lambda data: data[9:], "truncated or damaged"),
    ],
)
def test_a_damaged_checkpoint(pool, tmp_path, audit_of, part, damage, cause):
    file = samples.checkpoint(pool, tmp_path, "v2", [ONE_TWO] * 2, shards=2) / f"checkpoint.{part}"
    content = damage(file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(BadInputError, match=cause):
        audit_of(tmp_path)


def test_a_const_whose_content_does_not_fit_its_shape(schema, tmp_path, audit_of):
    fields = const("short")
    fields["attr"]["value"]["tensor"]["tensor_content"] = b"abc"
    with pytest.raises(BadInputError, match="short in graph is damaged"):
        audit_of(frozen(schema, tmp_path, fields))


def test_limits_on_size(schema, tmp_path, audit_of):
    meta_graph = const_graph(schema, [ONE_TWO], "splat", "top_level")
    meta_graph.graph_def.node[3].attr["value"].tensor.tensor_shape.dim[0].size = 1 << 50
    with pytest.raises(BadInputError, match="32 GiB"):
        audit_of(samples.write(schema, tmp_path / "splat", meta_graph))
    with (tmp_path / "huge.pb").open("wb") as file:
        file.truncate(graph_files.PROTOBUF_LIMIT + 1)
    with pytest.raises(BadInputError, match="2 GB"):
        audit_of(tmp_path / "huge.pb")
