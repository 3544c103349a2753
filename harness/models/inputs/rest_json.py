"""The body of a request to TF Serving's REST API: `instances` by row, or `inputs` by column."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import BadInputError
from harness.models.inputs.arrays import UNNAMED, NamedArrays
from harness.models.inputs.fitting import Array, Source

LARGEST = 256 << 20


def read_json(path: Path) -> Source:
    if path.stat().st_size > LARGEST:
        raise BadInputError(f"{path} is past the limit of 256 MiB for JSON. Give a CSV or an .npy.")
    try:
        body = json.loads(path.read_bytes(), object_hook=_decoded)
        if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
            raise ValueError('it must be an object with either "instances" or "inputs"')
        has_rows = "instances" in body
        values = _by_column(body["instances"]) if has_rows else body["inputs"]
        named = values if isinstance(values, dict) else {UNNAMED: values}
        arrays = {name: _as_array(name, each) for name, each in named.items()}
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"cannot read {path} as a request to TF Serving: {error}") from error
    return NamedArrays(str(path), arrays, has_rows, str(body.get("signature_name") or ""))


def _decoded(fields: dict[str, Any]) -> Any:
    is_binary = fields.keys() == {"b64"} and isinstance(fields["b64"], str)
    return base64.b64decode(fields["b64"], validate=True) if is_binary else fields


def _by_column(rows: Any) -> Any:
    if not (isinstance(rows, list) and rows):
        raise ValueError('"instances" must be a list with at least one row')
    if not isinstance(rows[0], dict):
        return rows
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or row.keys() != rows[0].keys():
            raise ValueError(f"instance {number} does not have the inputs that the first has")
    return {name: [row[name] for row in rows] for name in rows[0]}


def _as_array(name: str, values: Any) -> Array:
    """Strings stay objects, since NumPy's own would lose their last NULs."""
    array = np.array(values, object)
    if array.size and all(isinstance(each, str | bytes) for each in array.flat):
        return array
    for each in array.flat:
        if not isinstance(each, int | float):
            fault = "lists of different lengths" if isinstance(each, list) else f"{each!r:.40}"
            raise ValueError(f"{name or 'the input'} has {fault} among its numbers")
    return np.array(values)
