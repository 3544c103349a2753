"""A Const reaches XLA with its bits, and a literal's proto is the same on both CPUs."""

from dataclasses import replace

from harness import (
    BAD_DATA,
    ENCODINGS,
    NIBBLES,
    REFERENCE,
    REFUSED,
    XLA_DTYPES,
    Cases,
    Cell,
    Tensor,
    Trial,
    as_dtype,
    const_node,
    kind_of_answer,
    literal_proto,
    saved_models,
    scenario,
    strategies,
    tensor_cases,
    tensor_in_literal,
    xla,
)

TENSOR_DTYPES = [dtype for dtype in XLA_DTYPES if dtype not in NIBBLES]
FROM_REPORT_62437 = Tensor.of_words("int4", [-1, 3, 7])
BOTH_ZEROS = [
    Tensor.of_words(dtype, [0] * dtype.parts + [1 << (dtype.bits - 1)] * 2 * dtype.parts)
    for dtype in TENSOR_DTYPES
    if dtype.kind == "float"
]


@scenario(
    writers=[xla.compile_consts],
    dtypes=TENSOR_DTYPES,
    encodings=ENCODINGS,
    cases=tensor_cases(*BOTH_ZEROS, long=4099),
    checks=["compiled value"],
)
def xla_const_kernel(trial: Trial, tensors: list[Tensor]) -> None:
    """The kernel's splat path and its general path put the right value in the module's proto."""
    trial.wrote(
        xla.compile_consts(trial.writer, tensors, trial.encoding), tensors, "compiled value"
    )


@scenario(
    writers=[xla.compile_node],
    cases=lambda _: Cases(["dtype mismatch", "invalid shape", "string", "content too short"]),
    batch_size=1,
)
def xla_malformed_const(trial: Trial, faults: list[str]) -> None:
    """The kernel refuses a Const that it cannot compile."""
    good = const_node("value", Tensor.telling("int32"), "typed")
    node = trial.reader.schema.new("NodeDef", **good)
    value = node.attr["value"].tensor
    match faults[0]:
        case "dtype mismatch":
            node.attr["dtype"].type = Tensor.telling("float32").dtype.enum
        case "invalid shape":
            value.tensor_shape.dim[0].size = -2
        case "content too short":
            value.tensor_content = b"\1\2\3"
        case _:
            node = trial.reader.schema.new(
                "NodeDef", **const_node("value", Tensor.telling("string"), "typed")
            )
    answer = kind_of_answer(lambda client: xla.compile_node(client, node), trial.reader, BAD_DATA)
    trial.read([answer], [REFUSED], "kind of answer")


def literal_cases(cell: Cell) -> Cases:
    if as_dtype(cell.dtype or "") not in NIBBLES:
        return tensor_cases(long=65_537)(cell)
    # Every odd count aborts the worker, and a new one takes a second: one such case will do.
    odd = replace(FROM_REPORT_62437, dtype=as_dtype(cell.dtype or ""))
    even = strategies.tensors(cell.dtype, strategies.shapes(max_rank=7).map(lambda s: (*s, 2)))
    return Cases([Tensor.telling(odd.dtype), odd], even)


@scenario(
    writers=[xla.literals_to_protos, xla.literals_from_protos],
    dtypes=XLA_DTYPES,
    variants=["to_proto", "from_proto", "round_trip"],
    cases=literal_cases,
    # XLA leaves half of a four-bit value's byte undefined, so such bytes cannot be judged.
    where=lambda cell: cell.variant != "to_proto" or as_dtype(cell.dtype or "") not in NIBBLES,
)
def xla_literal(trial: Trial, tensors: list[Tensor]) -> None:
    """A literal's round trip, and each half of it against the host's little-endian proto."""
    schema = trial.writer.schema
    if trial.variant == "from_proto":
        protos = [literal_proto(schema, tensor).SerializeToString() for tensor in tensors]
    else:
        protos = xla.literals_to_protos(trial.writer, tensors)
    if trial.variant == "to_proto":
        trial.wrote(
            [tensor_in_literal(schema.parse("xla.LiteralProto", p)) for p in protos], tensors
        )
    else:
        trial.read(xla.literals_from_protos(trial.reader, protos), tensors)


@scenario(
    writers=[xla.literals_from_protos],
    dtypes=[dtype for dtype in XLA_DTYPES if dtype.swappable and dtype.parts == 1],
    cases=tensor_cases(),
)
def xla_bitcast(trial: Trial, tensors: list[Tensor]) -> None:
    """A literal that is bitcast to bytes has them little-endian, as XLA promises on every CPU."""
    protos = [literal_proto(trial.reader.schema, each).SerializeToString() for each in tensors]
    expected = [Tensor(as_dtype("uint8"), (len(each.data),), each.data) for each in tensors]
    trial.read(xla.literals_from_protos(trial.reader, protos, as_bytes=True), expected, "result")


def ordinary_numbers(tensor: Tensor, _cell: Cell) -> Tensor:
    """XLA's back end may compute a constant, and promises no NaN, subnormal or zero its bits."""
    dtype = tensor.dtype
    if dtype.kind != "float":
        return tensor
    words = tensor.words.copy()
    words[tensor.nans | (tensor.magnitudes < 1 << dtype.fraction_bits)] ^= 1 << (dtype.bits - 2)
    return tensor.with_words(words)


@scenario(
    writers=[saved_models.save],
    readers=REFERENCE,
    dtypes=[dtype for dtype in TENSOR_DTYPES if dtype.swappable],
    encodings=["tensor_content", "splat"],
    placements=["function"],
    cases=tensor_cases(fit=ordinary_numbers, share=0.5),
)
def xla_jit_compile(trial: Trial, tensors: list[Tensor]) -> None:
    """Consts written on s390x keep their bits under `jit_compile=True`."""
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model, jit_compile=True), model.stored)
