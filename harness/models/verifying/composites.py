"""Sparse and ragged tensors, which a signature takes and gives as several dense ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.formats.schema import Proto
from harness.models.reading.flow import Flow

SPARSE_PARTS = ("indices", "values", "dense_shape")
VALUES = "values"
_SPARSE_SPEC, _RAGGED_SPEC = 1, 3  # Of TypeSpecProto.TypeSpecClass.


@dataclass(frozen=True, eq=False)
class Composite:
    shape: tuple[int, ...] | None
    ragged_rank: int | None = None
    """None if it is sparse."""

    @property
    def parts(self) -> tuple[str, ...]:
        if self.ragged_rank is None:
            return SPARSE_PARTS
        return (VALUES, *(f"row_splits_{depth}" for depth in range(self.ragged_rank)))


Part = tuple[Composite, str]


def free_shape(shape: Proto) -> tuple[int, ...] | None:
    return None if shape.unknown_rank else tuple(dim.size for dim in shape.dim)


def declared_parts(info: Proto) -> tuple[Composite | None, list[tuple[str, str]]]:
    """For a TensorInfo that is not dense: the name of each part, and its tensor."""
    if info.HasField("coo_sparse"):
        tensors = [getattr(info.coo_sparse, f"{part}_tensor_name") for part in SPARSE_PARTS]
        return Composite(free_shape(info.tensor_shape) or None), [
            *zip(SPARSE_PARTS, tensors, strict=True)
        ]
    tensors = [component.name for component in info.composite_tensor.components]
    composite = _of_spec(info.composite_tensor.type_spec)
    if composite and len(composite.parts) == len(tensors):
        return composite, [*zip(composite.parts, tensors, strict=True)]
    return None, [(str(at), tensor) for at, tensor in enumerate(tensors)]


def flattened_parts(meta_graph: Proto, tensors: Mapping[str, str]) -> Iterator[tuple[str, Part]]:
    """TensorFlow 2 declares the parts as dense inputs. Only the function that they reach knows."""
    known = {
        name: parts
        for name, function in meta_graph.object_graph_def.concrete_functions.items()
        if any(parts := [*_leaves(function.canonicalized_input_signature)])
    }
    flow = Flow(meta_graph.graph_def)
    by_argument = {
        argument: part
        for function in known.keys() & flow.functions.keys()
        for argument, part in zip(flow.arguments(function), known[function], strict=False)
    }
    for name, tensor in tensors.items() if known else ():
        if part := next(filter(None, map(by_argument.get, flow.copies(flow.value(tensor)))), None):
            yield name, part


def _leaves(value: Proto) -> Iterator[Part | None]:
    """One for each of a function's arguments, in the order that `tf.nest` gives them."""
    kind = value.WhichOneof("kind")
    if kind in ("tensor_spec_value", "bounded_tensor_spec_value"):
        yield None
    elif kind == "type_spec_value":
        composite = _of_spec(value.type_spec_value)
        others = [None] * value.type_spec_value.num_flat_components
        yield from [(composite, part) for part in composite.parts] if composite else others
    elif kind in ("list_value", "tuple_value"):
        yield from (leaf for each in getattr(value, kind).values for leaf in _leaves(each))
    elif kind == "named_tuple_value":
        yield from (leaf for each in value.named_tuple_value.values for leaf in _leaves(each.value))
    elif kind == "dict_value":
        fields = value.dict_value.fields
        yield from (leaf for key in sorted(fields) for leaf in _leaves(fields[key]))


def _of_spec(spec: Proto) -> Composite | None:
    state = spec.type_state.tuple_value.values
    if spec.type_spec_class == _SPARSE_SPEC and state:
        return Composite(free_shape(state[0].tensor_shape_value))
    if spec.type_spec_class == _RAGGED_SPEC and state[2:]:
        return Composite(free_shape(state[0].tensor_shape_value), state[2].int64_value)
    return None
