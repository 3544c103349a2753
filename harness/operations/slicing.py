"""The C++ functions behind sliced checkpoints, called directly."""

from collections.abc import Sequence
from typing import Any

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.protocol import messages
from harness.protocol.wire import from_wire, to_wire
from harness.values.slices import Slice
from harness.values.tensor import Tensor

Key = tuple[bytes, Slice]


@asks(messages.EncodeSliceKeys)
def encode_keys(client: Client, keys: Sequence[Key]) -> list[bytes]:
    listed = [messages.SliceKey(name=name, extents=extents) for name, extents in keys]
    return list(client.ask(messages.EncodeSliceKeys(listed)).codes)


@asks(messages.DecodeSliceKeys)
def decode_keys(client: Client, codes: Sequence[bytes]) -> list[Key | None]:
    """None for a code that TensorFlow rejects."""
    keys = client.ask(messages.DecodeSliceKeys(codes)).keys
    return [(key["name"], _tuples(key["extents"])) if key else None for key in keys]


@asks(messages.ParseSliceSpecs)
def parse_specs(client: Client, specs: Sequence[str]) -> list[object]:
    """The whole shape, the slice and the slice's shape; None for a spec that is rejected."""
    return [_tuples(parsed) for parsed in client.ask(messages.ParseSliceSpecs(specs)).parsed]


@asks(messages.CopySlices)
def copy(
    client: Client, copies: Sequence[tuple[Sequence[int], Slice, Tensor, Slice, Tensor]]
) -> tuple[list[Tensor], list[bool]]:
    """Each copy is a whole shape, then a slice and its values for the source and the destination.

    Returns each destination afterwards, and whether TensorFlow found that the slices overlap.
    """
    listed: list[messages.SliceCopy] = [
        {
            "shape": shape,
            "from": start,
            "source": to_wire(source),
            "to": end,
            "destination": to_wire(target),
        }
        for shape, start, source, end, target in copies
    ]
    reply = client.ask(messages.CopySlices(listed))
    return [*map(from_wire, reply.tensors)], list(reply.overlaps)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value
