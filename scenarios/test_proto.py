"""A proto that goes to the other CPU and back has the fields that it began with."""

from dataclasses import replace

from harness import (
    BAD_DATA,
    CALLERS_VALUE,
    DTYPES,
    NOT_FOUND,
    REFERENCE,
    REFUSED,
    SWAPPABLE,
    Cases,
    Cell,
    Client,
    Tensor,
    Trial,
    at_least,
    byte_ops,
    graphs,
    kind_of_answer,
    proto_files,
    scenario,
    serving,
    snapshots,
    strategies,
    tensor_cases,
    tensor_fields,
    tensor_in,
    without_nans,
)

BOTH_FORMS = ("tensor_content", "typed")
THERE_AND_BACK = (byte_ops.serialize_tensors, byte_ops.parse_tensors)
FROM_REPORT_16364 = Tensor.of_words("int32", [0, 1])


@scenario(
    writers=THERE_AND_BACK,
    readers=THERE_AND_BACK,
    dtypes=DTYPES,
    checks=["value sent back", "value come back"],
)
def proto_tensor_round_trip(trial: Trial, tensors: list[Tensor]) -> None:
    """A TensorProto there and back, judged at each of its four steps."""

    def held_in(protos: list[bytes]) -> list[Tensor]:
        return [tensor_in(trial.writer.schema.parse("TensorProto", proto)) for proto in protos]

    there = byte_ops.serialize_tensors(trial.writer, tensors)
    sent = trial.wrote(held_in(there), tensors)
    arrived = trial.read(byte_ops.parse_tensors(trial.reader, there, trial.dtype), sent)
    back = byte_ops.serialize_tensors(trial.reader, arrived)
    returned = trial.read(held_in(back), arrived, "value sent back")
    trial.wrote(
        byte_ops.parse_tensors(trial.writer, back, trial.dtype), returned, "value come back"
    )


def as_text_allows(tensor: Tensor, cell: Cell) -> Tensor:
    return without_nans(tensor) if cell.encoding == "typed" else tensor


def one_file_each(cell: Cell) -> Cases:
    dtype, cases = cell.dtype or "", tensor_cases(fit=as_text_allows, share=0.5)(cell)
    return replace(cases, examples=[Tensor.telling(dtype), strategies.edge_values(dtype)])


@scenario(
    writers=[proto_files.write],
    readers=[proto_files.read],
    dtypes=["float16", "float32", "complex128", "int64", "string"],
    encodings=BOTH_FORMS,
    variants=[f"{kind}.{extension}" for kind in proto_files.KINDS for extension in ("pb", "pbtxt")],
    cases=one_file_each,
    batch_size=1,
    checks=["fields"],
)
def proto_model_file(trial: Trial, tensors: list[Tensor]) -> None:
    """`SerializeProto` and `ReadModelProto` keep every field, in the extension's format."""
    kind, extension = trial.variant.split(".")
    schema, path = trial.writer.schema, f"nested/folder/model.{extension}"
    proto = proto_files.proto_holding(schema, kind, tensors, trial.encoding)
    content = proto_files.write(trial.writer, proto, path)
    written = (schema.parse_text if extension == "pbtxt" else schema.parse)(kind, content)
    stored = trial.wrote(proto_files.tensors_held(written), tensors)
    trial.wrote([proto_files.fields_of(written)], [proto_files.fields_of(proto)], "fields")
    loaded = proto_files.read(trial.reader, kind, path, {path: content})
    trial.read(proto_files.tensors_held(loaded), stored)
    trial.read([proto_files.fields_of(loaded)], [proto_files.fields_of(written)], "fields")


@scenario(
    writers="cc",
    variants=proto_files.KINDS,
    cases=lambda _: Cases([(name, Tensor.telling("int32")) for name in ("model", "model.meta")]),
    batch_size=1,
    checks=["fields", "fields from *"],
)
def proto_other_extension(trial: Trial, cases: list[tuple[str, Tensor]]) -> None:
    """Under any other name a proto is written as binary, and read as either binary or text."""
    ((path, tensor),) = cases
    schema, kind = trial.writer.schema, trial.variant
    proto = proto_files.proto_holding(schema, kind, [tensor], "tensor_content")
    content = proto_files.write(trial.writer, proto, path)
    fields = [proto_files.fields_of(proto)]
    trial.wrote([proto_files.fields_of(schema.parse(kind, content))], fields, "fields")
    for form, data in ("binary", content), ("text", schema.to_text(proto)):
        loaded = proto_files.read(trial.reader, kind, path, {path: data})
        trial.read([proto_files.fields_of(loaded)], fields, f"fields from {form}")


DAMAGE = ("empty", "missing", "truncated", "truncated text", "text as .pb", "binary as .pbtxt")


@scenario(
    writers=REFERENCE,
    readers=[proto_files.read],
    variants=proto_files.KINDS,
    cases=lambda _: Cases(DAMAGE),
    batch_size=1,
)
def proto_malformed_file(trial: Trial, damages: list[str]) -> None:
    """Both CPUs refuse a damaged file, and read an empty one as an empty proto."""
    (damage,) = damages
    schema, kind = trial.writer.schema, trial.variant
    proto = proto_files.proto_holding(schema, kind, [Tensor.telling("int32")], "tensor_content")
    binary, text = proto.SerializeToString(), schema.to_text(proto)
    path, content = {
        "empty": ("model.pb", b""),
        "missing": ("model.pb", None),
        "truncated": ("model.pb", binary[:-1]),
        "truncated text": ("model.pbtxt", text[:-3]),
        "text as .pb": ("model.pb", text),
        "binary as .pbtxt": ("model.pbtxt", binary),
    }[damage]
    files = {} if content is None else {path: content}
    expected = ["no error, but 0" if damage == "empty" else REFUSED]
    refusal = NOT_FOUND if damage == "missing" else BAD_DATA

    def size_read(client: Client) -> object:
        return proto_files.read(client, kind, path, files).ByteSize()

    for client, record in (trial.writer, trial.wrote), (trial.reader, trial.read):
        record([kind_of_answer(size_read, client, refusal)], expected, "kind of answer")


@scenario(
    writers=[graphs.write_graph],
    readers=[graphs.read_meta_graph],
    dtypes=SWAPPABLE,
    encodings=["tensor_content"],
    placements=["function", "top_level"],
    variants=["binary", "text"],
    cases=tensor_cases(FROM_REPORT_16364, share=0.5),
    checks=[CALLERS_VALUE],
)
def proto_meta_graph(trial: Trial, tensors: list[Tensor]) -> None:
    """`write_graph` then `read_meta_graph_file` keeps values, the caller's included."""
    as_text = trial.variant == "text"
    file = graphs.write_graph(
        trial.writer, "MetaGraphDef", tensors, trial.encoding, trial.placement, as_text
    )
    trial.wrote(file.stored, tensors)
    trial.wrote(file.after, file.before, CALLERS_VALUE)
    trial.read(graphs.read_meta_graph(trial.reader, file), file.stored)


@scenario(
    writers=[graphs.write_graph],
    dtypes=SWAPPABLE,
    encodings=BOTH_FORMS,
    placements=["function", "top_level"],
    variants=["binary", "text"],
    cases=tensor_cases(fit=as_text_allows, share=0.5),
    where=lambda cell: cell.encoding == "tensor_content" or cell.placement == "top_level",
    checks=[CALLERS_VALUE],
)
def proto_write_graph(trial: Trial, tensors: list[Tensor]) -> None:
    """`write_graph` stores a GraphDef little-endian, and leaves the caller's proto alone."""
    as_text = trial.variant == "text"
    file = graphs.write_graph(
        trial.writer, "GraphDef", tensors, trial.encoding, trial.placement, as_text
    )
    trial.wrote(file.stored, tensors)
    trial.wrote(file.after, file.before, CALLERS_VALUE)


@scenario(
    writers=[proto_files.from_arrays],
    dtypes=["int16", "int32", "int64", "uint32", "float32", "float64"],
    variants=["little_endian", "big_endian"],
    cases=tensor_cases(fit=lambda tensor, _: at_least(without_nans(tensor), 2)),
)
def proto_from_array(trial: Trial, tensors: list[Tensor]) -> None:
    """`make_tensor_proto` takes an array's values, whichever order it holds them in."""
    is_little = trial.variant == "little_endian"
    trial.wrote(proto_files.from_arrays(trial.writer, tensors, "<" if is_little else ">"), tensors)


@scenario(
    writers=[snapshots.write],
    readers=[snapshots.read],
    dtypes=["int16", "int64", "float32", "complex64", "uint8"],
)
def proto_snapshot(trial: Trial, tensors: list[Tensor]) -> None:
    """A `tf.data` snapshot holds its tensors as any TensorProto in a file does."""
    snapshot = snapshots.write(trial.writer, tensors)
    trial.wrote(snapshot.stored, tensors)
    trial.read(snapshots.read(trial.reader, snapshot), snapshot.stored)


@scenario(
    writers=[serving.read_request, serving.write_reply],
    dtypes=DTYPES,
    encodings=BOTH_FORMS,
    variants=["request", "reply"],
)
def proto_serving(trial: Trial, tensors: list[Tensor]) -> None:
    """TF Serving on s390x and a client on amd64, or its warm-up file, agree on every value."""
    if trial.variant == "reply":
        trial.wrote(serving.write_reply(trial.writer, tensors, trial.encoding), tensors)
        return
    new = trial.reader.schema.new
    protos = [new("TensorProto", **tensor_fields(each, trial.encoding)) for each in tensors]
    trial.read(serving.read_request(trial.reader, protos), tensors)
