"""The JSON Schema of `report.json`, derived from the model. `docs/` holds a copy."""

from typing import Any

from harness.reports.model import Report
from harness.values.validation import adapter

_COLOUR = {
    "description": "Worked out from the rest when the file is written, and never read back.",
    "enum": ["GREEN", "RED", "INCOMPLETE"],
}


def report_schema() -> dict[str, Any]:
    schema = adapter(Report).json_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "properties": {**schema["properties"], "colour": _COLOUR},
        "title": "tf-crossarch report",
        "required": ["format", *schema["required"]],
    }
