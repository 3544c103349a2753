"""A Const keeps every bit when one CPU saves it and another loads it."""

from collections.abc import Callable

from harness import (
    DTYPES,
    ENCODINGS,
    LATER_DTYPES,
    PLACEMENTS,
    REFERENCE,
    SWAPPABLE,
    Cases,
    Cell,
    Tensor,
    Trial,
    as_dtype,
    at_least,
    equal_values_merged,
    graphs,
    saved_models,
    scenario,
    serves,
    strategies,
    tensor_cases,
    without_nans,
)

# From TensorFlow's bug reports 45339 and 50152, 41652, and 123293: [1+2j, 3+4j].
REPORTED = (
    Tensor.of_words("int32", [1, 2]),
    Tensor.of_words("int32", [1, 2048]),
    Tensor.of_words("complex64", [0x3F800000, 0x40000000, 0x40400000, 0x40800000]),
)
BOTH_FORMS = ("tensor_content", "typed")
INSIDE_AND_OUT = ("function", "top_level")


def is_worth_a_cell(cell: Cell) -> bool:
    """A short list is expanded wherever its node is. A later dtype is one more of one byte."""
    is_usual = cell.encoding in BOTH_FORMS, cell.placement in INSIDE_AND_OUT
    return all(is_usual) if as_dtype(cell.dtype or "") in LATER_DTYPES else any(is_usual)


@scenario(
    writers=[saved_models.save],
    readers=[saved_models.load],
    dtypes=[*DTYPES, *LATER_DTYPES],
    encodings=ENCODINGS,
    placements=PLACEMENTS,
    cases=tensor_cases(*REPORTED),
    where=is_worth_a_cell,
)
def const_saved_model(trial: Trial, tensors: list[Tensor]) -> None:
    """Every encoding in every placement, through `save.py` and `load.py` or `LoadSavedModel`."""
    trial.require_dtype()
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model), model.stored)


def can_be_content(cell: Cell) -> bool:
    """Whether `tf.constant` stores two or more values as `tensor_content`."""
    saved_as_uint16 = (cell.dtype, cell.placement) == ("quint16", "top_level")
    never = ("uint16", "complex64", "complex128", "bool", "string")
    return cell.dtype not in never and not saved_as_uint16


def as_tf_constant_encodes(tensor: Tensor, cell: Cell) -> Tensor:
    if tensor.size > 1 and len(set(equal_values_merged(tensor).elements)) == 1:
        tensor = Tensor.telling(tensor.dtype, tensor.shape)  # Captured, it would become a splat.
    if cell.encoding == "tensor_content":
        return at_least(tensor, 2)
    always_typed = cell.dtype != "quint16" and not can_be_content(cell)
    return tensor if always_typed or tensor.size < 2 else tensor.resized([])


@scenario(
    writers=[saved_models.save_constants],
    readers=[saved_models.load],
    dtypes=DTYPES,
    encodings=BOTH_FORMS,
    placements=INSIDE_AND_OUT,
    cases=tensor_cases(*REPORTED, fit=as_tf_constant_encodes),
    where=lambda cell: cell.encoding == "typed" or can_be_content(cell),
)
def const_public_api(trial: Trial, tensors: list[Tensor]) -> None:
    """What users write: `tf.constant` in a `tf.function`, or captured by one (`top_level`)."""
    model = saved_models.save_constants(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model), model.stored)


LOADERS: dict[str, Callable[..., object]] = {
    "v2_bundle": saved_models.load_v2_bundle,
    "load_graph": saved_models.load_graph,
    "load_graph_twice": saved_models.load_graph,
    "tag_sets": saved_models.load,
    "pbtxt": saved_models.load,
}


@scenario(
    writers=[saved_models.save],
    readers=[saved_models.load],
    dtypes=SWAPPABLE,
    encodings=["tensor_content"],
    placements=INSIDE_AND_OUT,
    variants=list(LOADERS),
    cases=tensor_cases(*REPORTED, share=0.5),
    where=lambda cell: (
        serves(cell.reader, LOADERS[cell.variant or ""])
        and (cell.placement == "function" or cell.variant in ("v2_bundle", "load_graph"))
    ),
)
def const_loaders(trial: Trial, tensors: list[Tensor]) -> None:
    """Every other way into a SavedModel gives the same values."""
    reader, variant = trial.reader, trial.variant
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    if variant == "pbtxt":
        loaded = saved_models.load(reader, saved_models.as_text(reader.schema, model))
    elif variant == "tag_sets":
        # Python's `load` takes a model with several tag sets for one of TensorFlow 1.
        has_load_graph = serves(reader.endpoint, saved_models.load_graph)
        load = saved_models.load_graph if has_load_graph else saved_models.load
        loaded = load(reader, saved_models.among_other_tag_sets(reader.schema, model))
    elif variant == "v2_bundle":
        loaded = saved_models.load_v2_bundle(reader, model)
    else:
        loaded = saved_models.load_graph(reader, model, times=1 if variant == "load_graph" else 2)
    trial.read(loaded, model.stored)


@scenario(
    writers=[saved_models.save_with_builder],
    readers=[saved_models.load],
    dtypes=["int16", "int32", "float32", "float64"],
    encodings=["tensor_content"],
    placements=["function"],
    cases=tensor_cases(*REPORTED, share=0.5),
)
def const_tf1_model(trial: Trial, tensors: list[Tensor]) -> None:
    """A model from TensorFlow 1's `SavedModelBuilder` keeps its values too."""
    model = saved_models.save_with_builder(trial.writer, tensors, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model), model.stored)


@scenario(
    writers=REFERENCE,
    readers=[saved_models.edit],
    dtypes=["int32", "complex64"],
    encodings=["tensor_content"],
    placements=INSIDE_AND_OUT,
    variants=["function_alias", "method_name"],
    cases=tensor_cases(*REPORTED, share=0.5),
)
def const_edited_model(trial: Trial, tensors: list[Tensor]) -> None:
    """A tool that loads a model, changes something else and saves it leaves the Consts alone."""
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.edit(trial.reader, model, trial.variant).stored, model.stored)


@scenario(
    writers=[saved_models.save],
    readers=[saved_models.load],
    dtypes=["float32"],
    encodings=["tensor_content"],
    placements=["function"],
    cases=lambda _: Cases([Tensor.of_words("float32", [1 << 31] * 64), Tensor.telling("float32")]),
)
def const_negative_zeros(trial: Trial, tensors: list[Tensor]) -> None:
    """Enough equal values that an optimiser would store them once."""
    const_saved_model.body(trial, tensors)


def large_cases(cell: Cell) -> Cases:
    """Past 65,536 elements; past 2 MiB for one dtype. The nightly profile draws more."""
    dtype = cell.dtype or ""
    sizes = [65_537, *([262_147] if dtype == "float64" else [])]
    examples = [Tensor.seeded(dtype, [size], 3) for size in sizes]
    return Cases(examples, strategies.large_tensors(dtype), share=1 / 30)


@scenario(
    writers=[saved_models.save],
    readers=[saved_models.load],
    dtypes=SWAPPABLE,
    encodings=["tensor_content"],
    placements=["function"],
    cases=large_cases,
    where=lambda cell: REFERENCE in (cell.writer.subject, cell.reader.subject),
)
def const_large(trial: Trial, tensors: list[Tensor]) -> None:
    """Size changes nothing."""
    const_saved_model.body(trial, tensors)


@scenario(
    writers=[graphs.write_graph],
    readers=[graphs.run_frozen],
    dtypes=SWAPPABLE,
    encodings=BOTH_FORMS,
    placements=INSIDE_AND_OUT,
    cases=tensor_cases(
        *REPORTED, fit=lambda t, cell: without_nans(t) if cell.encoding == "typed" else t
    ),
    where=lambda cell: cell.encoding == "tensor_content" or cell.placement == "top_level",
)
def const_frozen_graph(trial: Trial, tensors: list[Tensor]) -> None:
    """A GraphDef from `tf.io.write_graph` runs with the same values."""
    file = graphs.write_graph(trial.writer, "GraphDef", tensors, trial.encoding, trial.placement)
    trial.wrote(file.stored, tensors)
    trial.read(graphs.run_frozen(trial.reader, file), file.stored)


def countable(tensor: Tensor, _cell: Cell) -> Tensor:
    """Positive values at which adding 1 adds exactly 1 to the bits, floats included."""
    dtype, words = tensor.dtype, tensor.words.tolist()
    if dtype.kind != "float":
        return Tensor.of_words(
            dtype, (word % (1 << (dtype.bits - 2)) for word in words), tensor.shape
        )
    one = 1 << dtype.fraction_bits
    exponent = dtype.exponent_mask // one // 2 + dtype.fraction_bits
    return Tensor.of_words(dtype, (exponent * one + word % one for word in words), tensor.shape)


@scenario(
    writers=[saved_models.save],
    readers=[saved_models.load, graphs.fetch],
    dtypes=["bfloat16", "float16", "float32", "float64", "int32", "int64"],
    encodings=BOTH_FORMS,
    placements=["function"],
    cases=tensor_cases(fit=countable),
    checks=["x + 1"],
)
def const_plus_one(trial: Trial, tensors: list[Tensor]) -> None:
    """The reader can compute with what it loaded, so no wire between us can be hiding a swap."""
    model = saved_models.save(trial.writer, tensors, trial.encoding, trial.placement)
    trial.wrote(model.stored, tensors)
    sums = saved_models.load(trial.reader, saved_models.adding_one(trial.reader.schema, model))
    trial.read(sums, [tensor.with_words(tensor.words + 1) for tensor in model.stored], "x + 1")


@scenario(
    writers=REFERENCE,
    readers=[saved_models.load],
    dtypes=["int16", "float32", "int64"],
    encodings=["tensor_content"],
    placements=INSIDE_AND_OUT,
    cases=lambda _: Cases(["truncated file", "content too short", "content too long"]),
    batch_size=1,
)
def const_malformed_model(trial: Trial, damages: list[str]) -> None:
    """Both CPUs refuse a damaged model; a swap must not paper over the damage, or crash on it."""
    tensor = Tensor.telling(trial.dtype)
    model = saved_models.save(trial.writer, [tensor], trial.encoding, trial.placement)
    if damages[0] == "truncated file":
        model = saved_models.truncated(model)
    else:
        content = tensor.data[:-1] if damages[0] == "content too short" else tensor.data * 2
        model = saved_models.with_content(trial.writer.schema, model, content)
    trial.both_refuse(lambda client: saved_models.load(client, model))
