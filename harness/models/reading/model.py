"""A model, opened: its graph, its checkpoint and every tensor that they store."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.formats.schema import Schema
from harness.models.reading.graph_files import GraphFile, read_graph_file
from harness.models.reading.graph_tensors import OUTSIDE_THE_GRAPH, tensors_in_file
from harness.models.reading.locating import Location
from harness.models.reading.staged import StagedModel
from harness.models.reading.stored import Stored
from harness.models.reading.tflite_buffers import Buffer, read_tflite
from harness.models.reading.variables import Variables
from harness.subjects.full import REFERENCE_ENDPOINT

_VARIABLE_OPS = ("VarHandleOp", "VariableV2", "Variable")


@dataclass(frozen=True)
class Model:
    location: Location
    schema: Schema
    reference: StagedModel
    """The wheel on amd64, which starts on first need."""
    graph: GraphFile | None = None
    consts: list[Stored] = field(default_factory=list)
    variables: list[Stored] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    tflite_outputs: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        if self.graph:
            return self.graph.kind
        checkpoint = self.location.checkpoint
        return f"{checkpoint.version.upper()} checkpoint" if checkpoint else "TFLite model"

    @property
    def tensors(self) -> list[Stored]:
        return [*self.consts, *self.variables, *(buffer.stored for buffer in self.buffers)]

    @property
    def assets(self) -> dict[str, Path]:
        if not (folder := self.location.folder):
            return {}
        files = filter(Path.is_file, (folder / "assets").rglob("*"))
        return {str(file.relative_to(folder)): file for file in files}

    @property
    def unread(self) -> list[str]:
        """What belongs to the model, or lies beside it, and is not among its tensors."""
        notes = list(self.location.passed_over)
        nodes = (node for graph in (self.graph.graphs if self.graph else ()) for node in graph.node)
        if not self.location.checkpoint and any(node.op in _VARIABLE_OPS for node in nodes):
            notes.append("variables: the graph has some, but no checkpoint was found with it")
        if self.assets:
            notes.append("assets: the ops that read these files decide their byte order")
        return notes


def open_model(pool: WorkerPool, location: Location) -> Model:
    schema, reference = pool.subjects.wheel.schema, StagedModel(pool, REFERENCE_ENDPOINT)
    try:
        if location.tflite:
            buffers, outputs = read_tflite(pool.subjects.wheel.site(), location.tflite)
            return Model(location, schema, reference, buffers=buffers, tflite_outputs=outputs)
        graph = read_graph_file(schema, location.graph) if location.graph else None
    except PermissionError as error:
        raise BadInputError(f"cannot read {error.filename}: {error.strerror}") from error
    found = tensors_in_file(schema, graph) if graph else []
    # Defaults of arguments are no Consts, and worth a line only where a swap can reach them.
    consts = [
        s for s in found if s.where not in OUTSIDE_THE_GRAPH or s.encoding == "tensor_content"
    ]
    variables = Variables(reference, location.checkpoint).tensors if location.checkpoint else []
    return Model(location, schema, reference, graph, consts, variables)
