"""A TFRecord file: of `tf.Example`s or other strings, or of TF Serving's warm-up requests."""

import contextlib
import gzip
import itertools
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import BadInputError
from harness.formats import prediction_logs
from harness.formats.records import read_records
from harness.formats.schema import MalformedError, Proto, Schema
from harness.models.inputs import fitting
from harness.models.inputs.fitting import Array, Batch, NoInputError, Source
from harness.models.reading import warm_up
from harness.models.reading.file_kinds import GZIP, head_of
from harness.models.reading.stored import Stored
from harness.models.reading.warm_up import WarmUp
from harness.models.verifying.signatures import Signature
from harness.values.tensor import Tensor

_LARGEST_TENSOR = 256 << 20
_KINDS: dict[str | None, Any] = {
    "bytes_list": object,
    "int64_list": np.int64,
    "float_list": np.uint32,
}


def read_tfrecord(schema: Schema, path: Path) -> Source:
    records = Records(schema, path)
    is_warm_up = path.name == Path(warm_up.FILE).name
    with contextlib.suppress(MalformedError):
        first = next(records.each(), b"")
        # An Example has only the field that a log keeps its metadata in.
        is_warm_up |= any(prediction_logs.tensors_in(first)) or bool(
            prediction_logs.signature_in(first)
        )
    try:
        return Requests(WarmUp.read(schema, path)) if is_warm_up else records
    except MalformedError as error:
        raise BadInputError(f"cannot read {path} as a warm-up file: {error}") from error


class Records(Source):
    """Each is a row. Its features are the inputs if it has them all, and otherwise it is whole."""

    def __init__(self, schema: Schema, path: Path) -> None:
        super().__init__(str(path))
        self._schema, self._path = schema, path

    def each(self) -> Iterator[bytes]:
        is_zipped = head_of(self._path).startswith(GZIP)
        try:
            with gzip.open(self._path) if is_zipped else self._path.open("rb") as file:
                yield from read_records(file)
        except (MalformedError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadInputError(f"cannot read {self.name}: {error}") from error

    def batches(self, signature: Signature) -> Iterator[Batch]:
        records, done = self.each(), 0
        features = self._features(next(self.each(), b"")).keys()
        while some := [*itertools.islice(records, fitting.rows_at_a_time(signature))]:
            if signature.inputs and signature.inputs.keys() <= features:
                parsed = [*map(self._features, some)]
                arrays = {
                    n: fitting.as_rows(_column(parsed, n, done), i, n)
                    for n, i in signature.inputs.items()
                }
            elif features and [*map(fitting.is_text, signature.inputs.values())] != [True]:
                missing = {n: i for n, i in signature.inputs.items() if n not in features}
                raise NoInputError(f"it has no feature for {fitting.wanted_in_words(missing)}")
            else:
                arrays = {fitting.only_input(signature): np.array(some, object)}
            yield from fitting.in_batches(arrays, signature, done)
            done += len(some)

    def _features(self, record: bytes) -> Proto:
        try:
            return self._schema.parse("Example", record).features.feature
        except MalformedError:
            return {}


class Requests(Source):
    """Each goes to the signatures that it fits."""

    def __init__(self, file: WarmUp) -> None:
        super().__init__(str(file.path))
        self._file = file

    def batches(self, signature: Signature) -> Iterator[Batch]:
        stored, misfits = iter(self._file.tensors), []
        for number, log in enumerate(self._file.logs, 1):
            tensors = {name: next(stored) for name, _ in prediction_logs.tensors_in(log)}
            try:
                yield Batch(_request(log, tensors, signature), f"request {number}")
            except NoInputError as error:
                misfits.append(error)
        if misfits and len(misfits) == len(self._file.logs):
            raise misfits[0]


def _request(log: bytes, given: dict[str, Stored], signature: Signature) -> dict[str, Tensor]:
    if examples := [*prediction_logs.examples_in(log)]:
        tensors = {fitting.only_input(signature): Tensor.of_strings(examples)}
    else:
        by_tensor = {each.tensor: name for name, each in signature.inputs.items()}
        tensors = {by_tensor.get(name, name): _whole(each) for name, each in given.items()}
    if tensors.keys() != signature.inputs.keys():
        wanted = fitting.wanted_in_words(signature.inputs)
        raise NoInputError(f"a request has {', '.join(tensors)}, and the inputs are: {wanted}")
    for name, tensor in tensors.items():
        fitting.check_shape(tensor.shape, signature.inputs[name], name)
        if tensor.dtype is not (dtype := fitting.dtype_of(signature.inputs[name])):
            raise NoInputError(f"for {name}, its dtype is {tensor.dtype}, not {dtype}")
    return tensors


def _whole(stored: Stored) -> Tensor:
    if not (stored.dtype and stored.pieces) or stored.byte_size > _LARGEST_TENSOR:
        raise NoInputError(f"{stored.name} is of an unknown dtype, or past the limit of 256 MiB")
    pieces = [*stored.pieces()]
    strings = tuple(text for piece in pieces for text in piece.strings)
    return Tensor(stored.dtype, stored.shape, b"".join(piece.data for piece in pieces), strings)


def _column(examples: Sequence[Proto], name: str, done: int) -> Array:
    """Floats come from the schema as their bits."""
    rows = []
    for number, features in enumerate(examples, done + 1):
        kind = features[name].WhichOneof("kind") if name in features else None
        rows.append((kind, [*getattr(features[name], kind).value] if kind else []))
        if not kind or (kind, len(rows[-1][1])) != (rows[0][0], len(rows[0][1])):
            raise NoInputError(f"record {number} lacks {name}, or has another kind or count of it")
    array = np.array([values for _, values in rows], _KINDS[rows[0][0]])
    return array.view(np.float32) if array.dtype == np.uint32 else array
