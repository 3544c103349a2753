"""The ops that turn tensors into bytes and back."""

from collections.abc import Callable, Sequence

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.op_graphs import OpGraph, text
from harness.formats.schema import Schema
from harness.operations.graphs import fetch
from harness.protocol import messages
from harness.values.dtypes import STRING, DType, as_dtype
from harness.values.tensor import Tensor

_FEATURE_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def _each(
    client: Client, op: Callable[[OpGraph, Tensor], str], inputs: Sequence[Tensor]
) -> list[Tensor]:
    graph = OpGraph()
    return fetch(client, graph, [op(graph, tensor) for tensor in inputs])


@asks(messages.RunGraph)
def serialize_tensors(client: Client, tensors: Sequence[Tensor]) -> list[bytes]:
    results = _each(client, lambda g, t: g.op("SerializeTensor", t, T=t.dtype), tensors)
    return [result.strings[0] for result in results]


@asks(messages.RunGraph)
def parse_tensors(client: Client, protos: Sequence[bytes], dtype: DType | str) -> list[Tensor]:
    inputs = [text(proto) for proto in protos]
    return _each(client, lambda g, t: g.op("ParseTensor", t, out_type=as_dtype(dtype)), inputs)


@asks(messages.RunGraph)
def decode_raw(
    client: Client, strings: Sequence[Tensor], dtype: DType | str, little_endian: bool
) -> list[Tensor]:
    return _each(
        client,
        lambda g, t: g.op("DecodeRaw", t, out_type=as_dtype(dtype), little_endian=little_endian),
        strings,
    )


@asks(messages.RunGraph)
def bitcast(client: Client, tensors: Sequence[Tensor], dtype: DType | str) -> list[Tensor]:
    return _each(client, lambda g, t: g.op("Bitcast", t, T=t.dtype, type=as_dtype(dtype)), tensors)


@asks(messages.RunGraph)
def fingerprints(client: Client, tensors: Sequence[Tensor]) -> list[Tensor]:
    return _each(
        client, lambda g, t: g.op("Fingerprint", t, text("farmhash64"), T=t.dtype), tensors
    )


@asks(messages.RunGraph)
def parse_examples(client: Client, vectors: Sequence[Tensor], sparse: bool) -> list[Tensor]:
    """Each vector goes into a tf.Example of its own, and comes out as a dense or sparse feature."""

    def parse(graph: OpGraph, vector: Tensor) -> str:
        key, no_keys = Tensor.of_strings([b"feature"]), Tensor.of_strings([])
        defaults = [] if sparse else [Tensor.telling(vector.dtype, [0])]
        keys = (key, no_keys) if sparse else (no_keys, key)
        node = graph.op(
            "ParseExampleV2",
            text(_example(client.schema, vector)),
            no_keys,
            *keys,
            no_keys,
            *defaults,
            num_sparse=int(sparse),
            sparse_types=[vector.dtype] if sparse else [],
            Tdense=[default.dtype for default in defaults],
            dense_shapes=[vector.shape for _ in defaults],
            ragged_value_types=[],
            ragged_split_types=[],
        )
        return f"{node}:{int(sparse)}"

    return _each(client, parse, vectors)


def _example(schema: Schema, vector: Tensor) -> bytes:
    signed = "<i8" if vector.dtype.kind == "signed" else "<u4"
    values = vector.strings if vector.dtype is STRING else vector.words.view(signed).tolist()
    feature = {_FEATURE_LISTS[vector.dtype.name]: {"value": values}}
    return bytes(
        schema.new("Example", features={"feature": {"feature": feature}}).SerializeToString()
    )


@asks(messages.WriteRecords)
def write_records(writer: Client, records: Sequence[bytes]) -> bytes:
    return writer.ask(messages.WriteRecords(records)).files.get("records", b"")


@asks(messages.ReadRecords)
def read_records(reader: Client, file: bytes) -> list[bytes]:
    return list(reader.ask(messages.ReadRecords({"records": file})).records)
