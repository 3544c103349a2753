"""The files in which `tf.data` stores a snapshot: records, each of them a TensorProto."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.records import records_in
from harness.formats.tensor_protos import tensor_in
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.tensor import Tensor


@dataclass(frozen=True)
class Snapshot:
    content: bytes
    stored: Sequence[Tensor]


@asks(messages.WriteSnapshot)
def write(writer: Client, tensors: Sequence[Tensor]) -> Snapshot:
    content = writer.ask(messages.WriteSnapshot([*map(to_wire, tensors)])).files["snapshot"]
    protos = (writer.schema.parse("TensorProto", record) for record in records_in(content))
    return Snapshot(content, [tensor_in(proto) for proto in protos])


@asks(messages.ReadSnapshot)
def read(reader: Client, snapshot: Snapshot) -> list[Tensor]:
    # Other values, so that a reader that handed these back would not pass.
    like = [to_wire(Tensor.seeded(each.dtype, each.shape, 7)) for each in snapshot.stored]
    return tensors_in_reply(reader.ask(messages.ReadSnapshot({"snapshot": snapshot.content}, like)))
