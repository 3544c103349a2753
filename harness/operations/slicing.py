"""The C++ functions behind sliced checkpoints, called directly."""

from collections.abc import Sequence
from typing import Any

from harness.engine.client import Client, tensors_in_reply, to_wire
from harness.values.slices import Slice
from harness.values.tensor import Tensor

Key = tuple[bytes, Slice]


def encode_keys(client: Client, keys: Sequence[Key]) -> list[bytes]:
    listed = [{"name": name, "extents": extents} for name, extents in keys]
    return list(client.ask("encode_slice_keys", keys=listed)["codes"])


def decode_keys(client: Client, codes: Sequence[bytes]) -> list[Key | None]:
    """None for a code that TensorFlow rejects."""
    keys = client.ask("decode_slice_keys", codes=codes)["keys"]
    return [key and (key["name"], _tuples(key["extents"])) for key in keys]


def parse_specs(client: Client, specs: Sequence[str]) -> list[object]:
    """The whole shape, the slice and the slice's shape; None for a spec that is rejected."""
    return [_tuples(parsed) for parsed in client.ask("parse_slice_specs", specs=specs)["parsed"]]


def copy(
    client: Client, copies: Sequence[tuple[Sequence[int], Slice, Tensor, Slice, Tensor]]
) -> tuple[list[Tensor], list[bool]]:
    """Each copy is a whole shape, then a slice and its values for the source and the destination.

    Returns each destination afterwards, and whether TensorFlow found that the slices overlap.
    """
    listed = [
        {
            "shape": shape,
            "from": start,
            "source": to_wire(source),
            "to": end,
            "destination": to_wire(target),
        }
        for shape, start, source, end, target in copies
    ]
    reply = client.ask("copy_slices", copies=listed)
    return tensors_in_reply(reply), list(reply["overlaps"])


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
