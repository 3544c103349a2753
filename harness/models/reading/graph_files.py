"""Reads and writes a SavedModel, MetaGraphDef or GraphDef, binary or text."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from harness.environments.cache import progress
from harness.errors import BadInputError
from harness.formats.schema import MalformedError, Proto, Schema
from harness.models.reading.locating import SAVED_MODEL_FILES

PROTOBUF_LIMIT = (1 << 31) - 1
TEXT_LIMIT = 1 << 30
TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb")
_SLOW_TEXT = 5 << 20
_KINDS = ("SavedModel", "MetaGraphDef", "GraphDef")
_OP_NAME = re.compile(r"[^\x00-\x1f]+")
# A text proto's first field tells its kind.
_FIRST_FIELD = re.compile(rb"(?:\s|#[^\n]*+)*+([a-z_]+)\s*[:{<]")


@dataclass(frozen=True)
class GraphFile:
    kind: str
    proto: Proto
    is_text: bool

    @property
    def meta_graphs(self) -> list[Proto]:
        if self.kind == "GraphDef":
            return []
        return list(self.proto.meta_graphs) if self.kind == "SavedModel" else [self.proto]

    @property
    def graphs(self) -> list[Proto]:
        return [self.proto] if self.kind == "GraphDef" else [m.graph_def for m in self.meta_graphs]


def read_graph_file(schema: Schema, path: Path) -> GraphFile:
    if (size := path.stat().st_size) > PROTOBUF_LIMIT:
        raise BadInputError(f"{path} has {size} bytes, past protobuf's limit of 2 GB")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    kinds = _KINDS[:1] if path.name in SAVED_MODEL_FILES else _KINDS
    if first := _FIRST_FIELD.match(data):
        for kind in kinds:
            if first[1].decode() in schema.new(kind).DESCRIPTOR.fields_by_name:
                return _from_text(schema, path, kind, data)
    cause = "it holds no graph"
    for kind in kinds:
        try:
            if _holds_a_graph(file := GraphFile(kind, schema.parse(kind, data), False)):
                return file
        except MalformedError:
            cause = "it is truncated, damaged, nested more than 100 deep, or something else"
    if path.suffix in TEXT_SUFFIXES:
        cause = "it does not begin as UTF-8 text of one does"
    wanted = "SavedModel" if len(kinds) == 1 else "TensorFlow model"
    raise BadInputError(f"{path} is not a {wanted}: {cause}")


def _from_text(schema: Schema, path: Path, kind: str, data: bytes) -> GraphFile:
    if len(data) > TEXT_LIMIT:
        raise BadInputError(f"{path} has {len(data)} bytes, past the limit of 1 GiB for text")
    if len(data) > _SLOW_TEXT:
        progress.info("parsing %.0f MB of text, which is slow", len(data) / 1e6)
    try:
        file = GraphFile(kind, schema.parse_text(kind, data), True)
    except MalformedError as error:
        raise BadInputError(f"{path} is a truncated or damaged text {kind}: {error}") from error
    if not _holds_a_graph(file):
        raise BadInputError(f"{path} is not a TensorFlow model: it holds no graph")
    return file


def _holds_a_graph(file: GraphFile) -> bool:
    """Other protos parse as these kinds too, into unknown fields or nodes without an op."""
    nodes = [node for graph in file.graphs for node in graph.node]
    has_functions = any(f.node_def for graph in file.graphs for f in graph.library.function)
    return bool(nodes or has_functions) and all(n.name and _OP_NAME.fullmatch(n.op) for n in nodes)
