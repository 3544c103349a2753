"""Ops that expose a tensor's bytes give the same answer on both CPUs.

Where nothing is stored, the "writer" is amd64 and the "reader" s390x, and both are held to the
host's answer.
"""

from hypothesis import strategies as st

from harness import (
    DTYPES,
    ENCODINGS,
    REFERENCE,
    SWAPPABLE,
    Cases,
    Cell,
    Client,
    Tensor,
    Trial,
    as_dtype,
    at_least,
    byte_ops,
    compression,
    dtypes_named,
    record_file,
    scenario,
    strategies,
    tensor_cases,
    tensor_fields,
    tensor_in,
    text,
    unswapped,
)

FROM_REPORT_56937 = Tensor.of_words("int32", [1], [])
FROM_REPORT_33496 = Tensor.of_words("complex64", [0x3F800000, 0x40000000])  # 1+2j
FROM_REPORT_57069 = Tensor.of_words("uint32", [0x01020304], [])
LONG = 65_537
UINT8 = as_dtype("uint8")


def as_vector(tensor: Tensor, _cell: Cell) -> Tensor:
    return tensor.resized([max(tensor.size, 1)])


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.serialize_tensors],
    dtypes=DTYPES,
    cases=tensor_cases(FROM_REPORT_56937, long=LONG),
    checks=["serialized value", "serialized string"],
)
def op_serialize_tensor(trial: Trial, tensors: list[Tensor]) -> None:
    """`serialize_tensor` gives the same string."""
    schema = trial.writer.schema
    strings = []
    for client, record in (trial.writer, trial.wrote), (trial.reader, trial.read):
        strings.append(byte_ops.serialize_tensors(client, tensors))
        held = [tensor_in(schema.parse("TensorProto", string)) for string in strings[-1]]
        record(held, tensors, "serialized value")
    trial.read([s.hex() for s in strings[1]], [s.hex() for s in strings[0]], "serialized string")


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.parse_tensors],
    dtypes=DTYPES,
    encodings=ENCODINGS,
    cases=tensor_cases(long=4099),
)
def op_parse_tensor(trial: Trial, tensors: list[Tensor]) -> None:
    """`parse_tensor` reads every encoding."""
    fields = (tensor_fields(tensor, trial.encoding) for tensor in tensors)
    protos = [trial.writer.schema.new("TensorProto", **each).SerializeToString() for each in fields]
    trial.both_give(lambda client: byte_ops.parse_tensors(client, protos, trial.dtype), tensors)


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.parse_tensors],
    dtypes=["int16", "float32", "complex128"],
    cases=lambda _: Cases(["content too short", "content too long", "truncated proto"]),
    batch_size=1,
)
def op_parse_malformed_tensor(trial: Trial, faults: list[str]) -> None:
    """Both CPUs refuse a TensorProto whose content does not fit its shape."""
    tensor = Tensor.telling(trial.dtype)
    content = {"content too short": tensor.data[:-1], "content too long": tensor.data * 2}
    fields = tensor_fields(tensor, None) | {"tensor_content": content.get(faults[0], tensor.data)}
    proto = trial.writer.schema.new("TensorProto", **fields).SerializeToString()
    proto = proto if faults[0] in content else proto[:-1]
    trial.both_refuse(lambda client: byte_ops.parse_tensors(client, [proto], trial.dtype))


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.decode_raw],
    dtypes=dtypes_named(
        "float16 bfloat16 float32 float64 complex64 complex128 int16 int32 int64 uint16 uint8"
    ),
    variants=["little_endian", "big_endian"],
    cases=tensor_cases(FROM_REPORT_33496, fit=as_vector, long=LONG),
)
def op_decode_raw(trial: Trial, vectors: list[Tensor]) -> None:
    """`decode_raw` obeys its `little_endian` argument, not the CPU."""
    little = trial.variant == "little_endian"
    order = f"{'<' if little else '>'}u{trial.dtype.width}"
    strings = [text(vector.words.astype(order).tobytes()) for vector in vectors]
    trial.both_give(
        lambda client: byte_ops.decode_raw(client, strings, trial.dtype, little), vectors
    )


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.bitcast],
    dtypes=SWAPPABLE,
    variants=["to_uint8", "from_uint8"],
    cases=tensor_cases(FROM_REPORT_57069, fit=lambda tensor, _: at_least(tensor, 1), long=LONG),
)
def op_bitcast(trial: Trial, tensors: list[Tensor]) -> None:
    """`bitcast` lays a value's bytes out least significant first."""
    dtype = trial.dtype

    def cast(client: Client) -> list[Tensor]:
        if trial.variant == "from_uint8":
            octets = [Tensor(UINT8, (*t.shape, dtype.element_size), t.data) for t in tensors]
            return byte_ops.bitcast(client, octets, dtype)
        # Compared as the values that these bytes spell, so that a wrong swap is recognised.
        return [
            Tensor(dtype, t.shape[:-1], t.data) for t in byte_ops.bitcast(client, tensors, UINT8)
        ]

    trial.both_give(cast, tensors)


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.fingerprints],
    dtypes=DTYPES,
    cases=tensor_cases(fit=lambda t, cell: t if t.size and t.shape else as_vector(t, cell)),
    checks=["fingerprint"],
)
def op_fingerprint(trial: Trial, tensors: list[Tensor]) -> None:
    """`fingerprint` gives amd64's answer."""
    answers = byte_ops.fingerprints(trial.writer, [*tensors, *map(unswapped, tensors)])
    right, of_reversed = answers[: len(tensors)], answers[len(tensors) :]
    if_distorted = [{"unswapped": answer} for answer in of_reversed]
    trial.read(byte_ops.fingerprints(trial.reader, tensors), right, "fingerprint", if_distorted)


@scenario(
    writers=REFERENCE,
    readers=[byte_ops.parse_examples],
    dtypes=["float32", "int64", "string"],
    variants=["dense", "sparse"],
    cases=tensor_cases(fit=as_vector, long=LONG),
)
def op_parse_example(trial: Trial, vectors: list[Tensor]) -> None:
    """The fast tf.Example parser reads the values that were put in."""
    sparse = trial.variant == "sparse"
    trial.both_give(lambda client: byte_ops.parse_examples(client, vectors, sparse), vectors)


def record_cases(_cell: Cell) -> Cases:
    sizes = (0, 1, 3, 258, 66_051)  # 0x0102 and 0x010203
    examples = [(Tensor.seeded("uint8", [size], 6).data, b"next") for size in sizes]
    return Cases(examples, st.lists(strategies.strings(), min_size=1, max_size=5).map(tuple))


@scenario(
    writers=[byte_ops.write_records, byte_ops.read_records],
    readers=[byte_ops.read_records],
    cases=record_cases,
    batch_size=1,
    checks=["file", "records"],
)
def op_tfrecord(trial: Trial, cases: list[tuple[bytes, ...]]) -> None:
    """A TFRecord file has the same bytes, gives back its records, and is refused when damaged."""
    (records,) = cases
    right = record_file(records)
    file = byte_ops.write_records(trial.writer, records)
    trial.wrote([Tensor.of_words(UINT8, file)], [Tensor.of_words(UINT8, right)], "file")
    found = byte_ops.read_records(trial.reader, right)
    trial.read([Tensor.of_strings(found)], [Tensor.of_strings(records)], "records")
    trial.both_refuse(
        lambda client: byte_ops.read_records(client, right[:-1] + bytes([right[-1] ^ 1]))
    )


WAYS_TO_COMPRESS = {
    f"{container}_{method.lower()}": (container, method)
    for container in compression.CONTAINERS
    for method in (["SNAPPY"] if container == "table" else compression.METHODS)
}


def repetitive_cases(_cell: Cell) -> Cases:
    """A compressor only copies other data, and so never reads it as numbers."""
    pieces = st.lists(st.binary(min_size=1, max_size=12), min_size=1, max_size=4)
    item = pieces.flatmap(lambda few: st.lists(st.sampled_from(few), min_size=4, max_size=60))
    phrases = [b"abcdefghijklmnopqrst"[:size] for size in range(1, 21)]
    short = tuple(a * 3 + b * 2 + a + b"!" * len(b) for a in phrases[::3] for b in phrases[::2])
    far_apart = Tensor.seeded("uint8", [3000], 6).data * 30
    return Cases(
        [short, (far_apart, b"next")],
        st.lists(item.map(b"".join), min_size=1, max_size=5).map(tuple),
        share=0.5,
    )


@scenario(
    writers=[compression.write],
    readers=[compression.read],
    variants=[*WAYS_TO_COMPRESS],
    cases=repetitive_cases,
    where=lambda cell: (
        cell.variant != "table_snappy"
        or REFERENCE not in (cell.writer.subject, cell.reader.subject)
    ),
    batch_size=1,
)
def op_compressed(trial: Trial, cases: list[tuple[bytes, ...]]) -> None:
    """What one CPU compresses, the other unpacks to the same bytes."""
    (items,) = cases
    file = compression.write(trial.writer, *WAYS_TO_COMPRESS[trial.variant], items)
    stored = trial.wrote([Tensor.of_strings(file.stored)], [Tensor.of_strings(items)])
    trial.read([Tensor.of_strings(compression.read(trial.reader, file))], stored)
