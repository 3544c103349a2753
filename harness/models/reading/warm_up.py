"""The requests that TF Serving runs when it loads a model, and the tensors in them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.errors import BadInputError
from harness.formats import prediction_logs
from harness.formats.records import read_records, record_file
from harness.formats.schema import MalformedError, Schema
from harness.models.reading.graph_tensors import stored_in
from harness.models.reading.stored import Stored

FILE = "assets.extra/tf_serving_warmup_requests"
KIND = "warmup"
_LARGEST = 1 << 30


@dataclass(frozen=True)
class WarmUp:
    path: Path
    logs: list[bytes]
    tensors: list[Stored]

    @classmethod
    def read(cls, schema: Schema, path: Path) -> Self:
        """Raises MalformedError if TF Serving would refuse it."""
        if path.stat().st_size > _LARGEST:
            raise BadInputError(f"{path} is past the limit of 1 GiB for a warm-up file")
        with path.open("rb") as file:
            logs = [*read_records(file)]
        tensors = []
        for number, log in enumerate(logs, 1):
            if not [*prediction_logs.tensors_in(log), *prediction_logs.examples_in(log)]:
                raise MalformedError(f"its record {number} holds no request")
            for name, data in prediction_logs.tensors_in(log):
                proto = schema.parse("TensorProto", data)
                stored = stored_in(schema, proto, FILE, f"{name} of request {number}", "")
                tensors.append(replace(stored, kind=KIND, placement=None))
        return cls(path, logs, tensors)

    def content(self) -> bytes:
        """With its tensors as they now are in memory."""
        protos = (stored.proto.SerializeToString() for stored in self.tensors)
        return record_file(prediction_logs.with_tensors(log, protos.__next__) for log in self.logs)
