"""A Const reaches XLA with its bits, and a literal's proto is the same on both CPUs."""

from harness.engine.scenario import Cases, scenario, tensor_cases
from harness.engine.trial import REFUSED, Trial, kind_of_answer
from harness.formats.const_graphs import const_node
from harness.formats.literals import XLA_DTYPES
from harness.operations import saved_models, xla
from harness.values.cells import ENCODINGS
from harness.values.dtypes import NIBBLES
from harness.values.tensor import Tensor

TENSOR_DTYPES = [dtype for dtype in XLA_DTYPES if dtype not in NIBBLES]
FROM_REPORT_62437 = Tensor.of_words("int4", [-1, 3, 7])


@scenario(writers="cc", dtypes=TENSOR_DTYPES, encodings=ENCODINGS)
def xla_const_kernel(trial: Trial, tensors: list[Tensor]) -> None:
    """The kernel broadcasts a splat and copies anything else, as the module's proto shows."""
    values, broadcast = zip(*xla.compile_consts(trial.writer, tensors, trial.encoding), strict=True)
    trial.wrote(values, tensors, "compiled value")
    splat_path = trial.encoding == "splat" and trial.dtype.typed_field != "float8_val"
    trial.wrote([*map(str, broadcast)], [str(splat_path)] * len(tensors), "took the splat path")


@scenario(
    writers="cc",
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
    answer = kind_of_answer(lambda client: xla.compile_node(client, node), trial.reader)
    trial.read([answer], [REFUSED], "kind of answer")


@scenario(
    writers="cc",
    dtypes=XLA_DTYPES,
    variants=["to_proto", "from_proto"],
    cases=tensor_cases(FROM_REPORT_62437),
)
def xla_literal(trial: Trial, tensors: list[Tensor]) -> None:
    """Each half of a literal's round trip, against the host's own little-endian proto."""
    if trial.variant == "to_proto":
        trial.wrote(xla.literals_to_proto(trial.writer, tensors), tensors)
    else:
        trial.read(xla.literals_from_proto(trial.reader, tensors), tensors)


@scenario(
    writers="full py",
    readers="full",
    dtypes=[dtype for dtype in TENSOR_DTYPES if dtype.swappable],
    encodings=["tensor_content", "splat"],
    placements=["function"],
    cases=tensor_cases(share=0.5),
)
def xla_jit_compile(trial: Trial, tensors: list[Tensor]) -> None:
    """Consts written on s390x keep their bits under `jit_compile=True`."""
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model, jit_compile=True), model.stored)
