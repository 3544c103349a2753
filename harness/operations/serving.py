"""The calls into TensorFlow with which TF Serving reads a request and writes a reply."""

from collections.abc import Sequence

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.schema import Proto
from harness.formats.tensor_protos import tensor_in
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.tensor import Tensor


@asks(messages.ParseServingRequest)
def read_request(client: Client, protos: Sequence[Proto]) -> list[Tensor]:
    request = messages.ParseServingRequest([each.SerializeToString() for each in protos])
    return tensors_in_reply(client.ask(request))


@asks(messages.WriteServingReply)
def write_reply(client: Client, tensors: Sequence[Tensor], encoding: str) -> list[Tensor]:
    """What a little-endian client finds in it."""
    request = messages.WriteServingReply([*map(to_wire, tensors)], encoding == "tensor_content")
    return [tensor_in(client.schema.parse("TensorProto", p)) for p in client.ask(request).protos]
