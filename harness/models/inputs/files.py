"""Tells which kind of file of inputs a path is."""

from pathlib import Path

from harness.errors import BadInputError
from harness.formats.records import begins_with_a_record
from harness.formats.schema import Schema
from harness.models.inputs.arrays import read_numpy
from harness.models.inputs.fitting import Source
from harness.models.inputs.records import read_tfrecord
from harness.models.inputs.rest_json import read_json
from harness.models.inputs.spreadsheets import Spreadsheet
from harness.models.reading.file_kinds import GZIP, NUMPY, ZIP, head_of


def read_inputs(schema: Schema, path: Path) -> Source:
    """Binary files go by their first bytes, and text by its extension."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file() or not (head := head_of(path)):
            raise BadInputError(f"{path} is empty, or is no file")
        if head.startswith(NUMPY) or suffix in (".npy", ".npz"):
            return read_numpy(path)
        if begins_with_a_record(head) or head.startswith(GZIP) or suffix.startswith(".tfrecord"):
            return read_tfrecord(schema, path)
        if suffix == ".json":
            return read_json(path)
        if suffix in (".csv", ".tsv", ".txt") and not head.startswith(ZIP):
            return Spreadsheet(path)
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error
    raise BadInputError(
        f"{path} is no .csv, .json, .npy, .npz, TFRecord or warm-up file. Save a workbook as CSV."
    )
