"""The JSON Schema of `report.json`, derived from the model. `docs/` holds a copy."""

from typing import Any

from harness.reports.model import Report
from harness.values.validation import adapter


def report_schema() -> dict[str, Any]:
    schema = adapter(Report).json_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "tf-crossarch report",
        "required": ["format", *schema["required"]],
    }
