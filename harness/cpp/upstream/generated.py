"""The code that Bazel would generate for a test: more protos, and TFLite's mutable schema."""

from collections.abc import Collection

from harness.cache.store import Cache
from harness.cpp.flatc import generated_from
from harness.cpp.libraries import Libraries
from harness.cpp.protos import generated_code
from harness.cpp.sources import GENERATED, Sources

MUTABLE_SCHEMA = "mutable/schema_generated.h"
_SCHEMA_FOLDERS = ("tensorflow/compiler/mlir/lite/schema", "tensorflow/lite/schema")


def is_generated(header: str) -> bool:
    return header.endswith((".pb.h", MUTABLE_SCHEMA))


def with_missing_headers(
    cache: Cache, libraries: Libraries, sources: Sources, missing: Collection[str]
) -> Sources:
    """`missing` has what some files include and the sources lack."""
    steps = {}
    if protos := sorted(h.replace(".pb.h", ".proto") for h in missing if h.endswith(".pb.h")):
        steps[f"{GENERATED}more/"] = generated_code(sources, libraries, protos)
    if any(header.endswith(MUTABLE_SCHEMA) for header in missing):
        schema = next(filter(None, (sources.path(f"{at}/schema.fbs") for at in _SCHEMA_FOLDERS)))
        headers = [f"{at}/{MUTABLE_SCHEMA}" for at in _SCHEMA_FOLDERS]
        steps[f"{GENERATED}flatc/"] = generated_from(schema, libraries, headers)
    for prefix, step in steps.items():
        sources = sources.adding(prefix, [cache.get(step)], [prefix])
    return sources
