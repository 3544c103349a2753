"""The one contract that every worker passes, for each request that its subject says it serves."""

import dataclasses
from types import SimpleNamespace

import pytest

from harness import (
    OpGraph,
    Tensor,
    TensorFlowError,
    byte_ops,
    checkpoints,
    compression,
    graphs,
    proto_files,
    record_file,
    saved_models,
    serving,
    slicing,
    snapshots,
    tensor_fields,
    tflite,
    xla,
)
from harness.engine.client import Client
from harness.engine.pool import WorkerPool
from harness.errors import CouldNotRunError
from harness.formats.ordered_code import slice_key
from harness.models.reading.staged import SessionRun, StagedModel
from harness.protocol import messages
from harness.protocol.wire import all_to_wire, tensors_in_reply, to_wire
from harness.subjects import SUBJECTS
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.subject import stock_endpoints
from harness.workers.python.tflite_models import model_holding

VALUE = Tensor.telling("int32")
VALUES, KEY = [VALUE], (b"name", ((1, 2),))
CONTENT = ("tensor_content", "function")
CONTRACT = {}


def contract(*requests):
    return lambda check: CONTRACT.update(dict.fromkeys(requests, check))


@contract(messages.SwappableDtypes)
def _(at):
    assert VALUE.dtype.enum in at.client.ask(messages.SwappableDtypes()).dtypes


@contract(messages.KeepFreedMemory)
def _(at):
    assert at.client.ask(messages.KeepFreedMemory()) == messages.Done()
    at.pool.stop(at.client.endpoint)


@contract(messages.SaveModel, messages.SaveConstants)
def _(at):
    for save in saved_models.save, saved_models.save_constants:
        assert save(at.client, VALUES, *CONTENT).stored == VALUES


@contract(messages.SaveWithBuilder)
def _(at):
    octets = [Tensor.telling("uint8")]
    assert saved_models.save_with_builder(at.client, octets, "function").stored == octets


@contract(messages.EditSavedModel)
def _(at):
    model = saved_models.save(at.client, VALUES, *CONTENT)
    for tool, mark in ("function_alias", b"alias"), ("method_name", b"other"):
        edited = saved_models.edit(at.client, model, tool)
        assert (edited.stored, mark in edited.files[saved_models.MODEL_FILE]) == (VALUES, True)


@contract(messages.RunPythonTest)
def _(at):
    text = "from tensorflow.python.platform import test\nclass T(test.TestCase):\n"
    text += "  def testRight(self): pass\n  def testWrong(self): self.assertEqual(1, 2)"
    ran = at.client.ask(messages.RunPythonTest({"t.py": text.encode()}, "t.py"))
    assert (ran.status, "1 != 2" in ran.output) == (1, True)


@contract(messages.MakeTensorProtos)
def _(at):
    assert proto_files.from_arrays(at.client, VALUES, ">") == VALUES


@contract(messages.WriteSnapshot, messages.ReadSnapshot)
def _(at):
    assert snapshots.read(at.client, snapshots.write(at.client, VALUES)) == VALUES


@contract(messages.LoadTflite)
def _(at):
    file = tflite.write(at.reference, VALUES)
    assert tflite.load(at.client, file, VALUES, "BuildFromFile") == (VALUES, VALUES)
    with pytest.raises(TensorFlowError, match=r"refusal.*identifier"):
        tflite.load(
            at.client, dataclasses.replace(file, content=bytes(64)), VALUES, "BuildFromFile"
        )


@contract(messages.RunTflite)
def _(at):
    tensor = {"_": "TensorT", "type": 2, "shape": [2]}
    graph = {"_": "SubGraphT", "tensors": [tensor], "inputs": [0], "outputs": [0], "operators": []}
    files = at.reference.ask(messages.WriteTflite(model_holding([graph]), [])).files
    reply = at.client.ask(messages.RunTflite(files, [to_wire(VALUE)], [1, 2]))
    assert tensors_in_reply(reply) == VALUES * 2


@contract(messages.SaveVariables)
def _(at):
    assert saved_models.save_variables(at.client, VALUES).stored == VALUES


@contract(messages.LoadSavedModel, messages.LoadGraph, messages.LoadV2Bundle)
def _(at):
    load = {
        messages.LoadSavedModel: saved_models.load,
        messages.LoadGraph: saved_models.load_graph,
        messages.LoadV2Bundle: saved_models.load_v2_bundle,
    }[at.request]
    model = saved_models.save(at.reference, VALUES, *CONTENT)
    assert load(at.client, model) == VALUES
    with pytest.raises(TensorFlowError, match="refusal"):
        load(at.client, saved_models.truncated(model))


@contract(messages.WriteGraph, messages.ReadMetaGraph)
def _(at):
    file = graphs.write_graph(at.client, "MetaGraphDef", VALUES, *CONTENT)
    assert file.before == file.stored == graphs.read_meta_graph(at.client, file) == VALUES


@contract(messages.RunGraph)
def _(at):
    graph = OpGraph()
    assert graphs.fetch(at.client, graph, [graph.op("Identity", VALUE, T=VALUE.dtype)]) == VALUES


@contract(messages.WriteProto, messages.ReadProto)
def _(at):
    proto = proto_files.proto_holding(at.client.schema, "GraphDef", VALUES, "typed")
    files = {"a/b.pb": proto_files.write(at.client, proto, "a/b.pb")}
    assert proto_files.read(at.client, "GraphDef", "a/b.pb", files) == proto
    with pytest.raises(TensorFlowError, match="refusal"):  # Each request has a fresh folder.
        proto_files.read(at.client, "GraphDef", "a/b.pb", {})


@contract(messages.WriteRecords, messages.ReadRecords)
def _(at):
    records = [b"\xff\0", b""]
    assert byte_ops.write_records(at.client, records) == record_file(records)
    assert byte_ops.read_records(at.client, record_file(records)) == records


@contract(messages.WriteCompressed, messages.ReadCompressed)
def _(at):
    items = [b"\xff\0" * 40, b""]
    file = compression.write(at.client, "records", "SNAPPY", items)
    assert file.stored == compression.read(at.client, file) == items


@contract(messages.EncodeSliceKeys, messages.DecodeSliceKeys)
def _(at):
    assert slicing.encode_keys(at.client, [KEY]) == [slice_key(*KEY)]
    assert slicing.decode_keys(at.client, [slice_key(*KEY), b"?"]) == [KEY, None]


@contract(messages.ParseSliceSpecs)
def _(at):
    assert slicing.parse_specs(at.client, ["4 1,2", "?"]) == [((4,), ((1, 2),), (2,)), None]


@contract(messages.CopySlices)
def _(at):
    copy = [2], ((0, 2),), VALUE, ((0, 2),), Tensor.of_words("int32", [0, 0])
    assert slicing.copy(at.client, [copy]) == (VALUES, [True])


@contract(messages.CompileXlaConsts)
def _(at):
    assert xla.compile_consts(at.client, VALUES, "tensor_content") == VALUES


@contract(messages.WriteLiterals, messages.ReadLiterals)
def _(at):
    assert xla.literals_from_protos(at.client, xla.literals_to_protos(at.client, VALUES)) == VALUES


@contract(messages.WriteTflite, messages.ReadTflite)
def _(at):
    file = tflite.write(at.client, VALUES)
    assert file.stored == file.after == tflite.read(at.client, file, VALUES) == VALUES


@contract(messages.ClearStaged, messages.StageFile)
def _(at):
    graph = OpGraph()
    fetch = f"{graph.op('Identity', VALUE, T=VALUE.dtype)}:0"
    content = at.client.schema.new("GraphDef", **graph.fields).SerializeToString()
    for append, part in (False, b"old"), (False, content[:9]), (True, content[9:]):
        at.client.ask(messages.StageFile(b"graph.pb", part, append))
    step = messages.WireRun(feeds=all_to_wire(graph.feeds), fetches=[fetch], targets=[])
    run = messages.RunStaged("GraphDef", [step], use_grappler=False)
    assert [list(each["shape"]) for each in at.client.ask(run).held] == [[2]]
    at.client.ask(messages.ClearStaged())
    with pytest.raises((TensorFlowError, CouldNotRunError), match="No such file"):
        at.client.ask(run)


@contract(messages.Confine)
def _(at):
    assert "Landlock" in at.client.ask(messages.Confine()).means
    at.pool.stop(at.client.endpoint)


@contract(messages.RunStaged, messages.HoldTfliteWords, messages.TakeHeld)
def _(at):
    staged = StagedModel(at.pool, at.client.endpoint)
    if at.request is messages.HoldTfliteWords:
        (at.folder / "model").write_bytes(tflite.write(at.reference, VALUES).content)
        staged.add_files({"model.tflite": at.folder / "model"})
        staged.hold(messages.HoldTfliteWords([(1, 0, len(VALUE.data), 4)]))
    else:
        graph = OpGraph()
        fetch = f"{graph.op('Identity', VALUE, T=VALUE.dtype)}:0"
        proto = at.client.schema.new("GraphDef", **graph.fields)
        staged.run(proto, [SessionRun(graph.feeds, [fetch])])
    assert staged.whole(0).data == VALUE.data


@contract(messages.ParseServingRequest, messages.WriteServingReply)
def _(at):
    proto = at.client.schema.new("TensorProto", **tensor_fields(VALUE, "typed"))
    assert serving.read_request(at.client, [proto]) == VALUES
    assert serving.write_reply(at.client, VALUES, "typed") == VALUES


@contract(messages.ExportKeras)
def _(at):
    at.client.ask(messages.StageFile(b"model.keras", b"no archive", append=False))
    with pytest.raises(TensorFlowError, match=r"refusal.*model\.keras"):
        at.client.ask(messages.ExportKeras("model.keras"))


@contract(messages.OpenTflite)
def _(at):
    content = tflite.write(at.client, VALUES).content
    at.client.ask(messages.StageFile(b"model.tflite", content, append=False))
    assert at.client.ask(messages.OpenTflite()) == messages.Done()
    at.client.ask(messages.StageFile(b"model.tflite", content[:-8], append=False))
    with pytest.raises(TensorFlowError, match="not a valid Flatbuffer"):
        at.client.ask(messages.OpenTflite())


@contract(messages.ListCheckpoint)
def _(at):
    for name, content in checkpoints.save(at.reference, "v2", VALUES).files.items():
        at.client.ask(messages.StageFile(name.encode(), content, append=False))
    listed = at.client.ask(messages.ListCheckpoint(f"./{checkpoints.PREFIX}")).variables
    assert listed == [("value_0000", VALUE.dtype.enum, [2])]
    with pytest.raises(TensorFlowError, match="refusal"):
        at.client.ask(messages.ListCheckpoint("./absent"))


@contract(messages.RunReproducer)
def _(at):
    script = b"import tensorflow as tf\nprint(tf.int32.name)\nraise SystemExit(True)"
    assert at.client.ask(messages.RunReproducer({"r.py": script}, "r.py")) == messages.Ran(
        1, "int32\n"
    )


@pytest.mark.s390x
@pytest.mark.parametrize("endpoint", stock_endpoints())
class TestEveryWorker:
    def test_serves_what_its_subject_says(self, pool, endpoint):
        declared = {request.operation for request in SUBJECTS[endpoint.subject].operations}
        assert pool.connection(endpoint).hello.operations == declared

    def test_keeps_the_contract(self, pool, endpoint, tmp_path):
        with WorkerPool(pool.settings) as own:
            clients = {
                "client": Client(own, endpoint),
                "reference": Client(pool, REFERENCE_ENDPOINT),
            }
            for request in SUBJECTS[endpoint.subject].operations:
                at = SimpleNamespace(request=request, pool=own, folder=tmp_path, **clients)
                CONTRACT[request](at)

    def test_calls_our_own_mistake_no_refusal_and_serves_on(self, pool, endpoint):
        connection = pool.connection(endpoint)
        for mistake in (
            {"operation": "no_such"},
            {"operation": "load_saved_model", "files": {"x": 1}},
        ):
            with pytest.raises(CouldNotRunError, match="could not do its part"):
                connection.request(mistake)
        assert connection.is_open


@pytest.mark.wheel
def test_a_reply_of_the_wrong_shape_is_an_error(pool, monkeypatch):
    monkeypatch.setattr(Client, "send", lambda *_: {"records": [1]})
    with pytest.raises(CouldNotRunError, match="reply to read_records is malformed"):
        Client(pool, "cc-s390x").ask(messages.ReadRecords({}))
