"""A model, opened: its graph, its checkpoint and every tensor that they store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.engine.client import TensorFlowError
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.formats.schema import MalformedError, Proto, Schema
from harness.judging.ledger import Ledger
from harness.models.auditing.builds import Build
from harness.models.auditing.loaders import Loader
from harness.models.auditing.rules import Rules
from harness.models.ordering.writer_order import (
    LITTLE,
    WriterOrder,
    in_writer_order,
    order_of_checkpoint,
    require_little_endian,
)
from harness.models.reading import warm_up
from harness.models.reading.graph_files import GraphFile, read_graph_file
from harness.models.reading.graph_tensors import tensors_in_file
from harness.models.reading.locating import Location
from harness.models.reading.soundness import gaps_in
from harness.models.reading.staged import StagedModel, brief_error
from harness.models.reading.stored import Stored
from harness.models.reading.tflite_model import TfliteModel, damaged
from harness.models.reading.variables import Variables
from harness.models.reading.warm_up import WarmUp
from harness.protocol import messages
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.wheels.wheel import Wheel

UNKNOWN_OP = "it is a custom op, or newer than the wheel"


@dataclass(frozen=True)
class Model:
    location: Location
    wheel: Wheel
    reference: StagedModel
    """The wheel on amd64, which starts on first need."""
    rules: Rules
    order: WriterOrder
    gaps: Sequence[str]
    """What belongs to the model and cannot be checked, besides single tensors."""
    graph: GraphFile | None = None
    consts: list[Stored] = field(default_factory=list)
    variables: list[Stored] = field(default_factory=list)
    tflite: TfliteModel | None = None
    warm_up: WarmUp | None = None

    @property
    def schema(self) -> Schema:
        return self.wheel.schema

    @property
    def op_definitions(self) -> Mapping[str, Proto]:
        return self.wheel.op_definitions

    @property
    def kind(self) -> str:
        if self.graph:
            return self.graph.kind
        checkpoint = self.location.checkpoint
        return f"{checkpoint.version.upper()} checkpoint" if checkpoint else "TFLite model"

    @property
    def tensors(self) -> list[Stored]:
        buffers = self.tflite.buffers if self.tflite else ()
        requests = self.warm_up.tensors if self.warm_up else ()
        return [*self.consts, *self.variables, *(buffer.stored for buffer in buffers), *requests]

    @property
    def loaders(self) -> Sequence[Loader]:
        """The ways to load its graph, or else its buffers or its checkpoint."""
        checkpoint = self.location.checkpoint
        other = checkpoint.version if checkpoint else "tflite"
        return self.rules.loaders(self.graph.format if self.graph else other)

    def loaders_of(self, stored: Stored) -> Sequence[Loader]:
        if stored.kind == "variable" and self.location.checkpoint:
            return self.rules.loaders(self.location.checkpoint.version)
        if stored.kind == warm_up.KIND:
            return self.rules.loaders(stored.kind)
        return (
            self.rules.loaders(stored.encoding) if self.tflite and stored.encoding else self.loaders
        )

    @property
    def assets(self) -> dict[str, Path]:
        """Without links that lead out of the model. Some stores keep every file as a link."""
        folder, graph = self.location.folder, self.location.graph
        if not (folder and graph):
            return {}
        homes = folder.resolve(), graph.resolve().parent
        files = filter(Path.is_file, (folder / "assets").rglob("*"))
        own = (file for file in files if any(map(file.resolve().is_relative_to, homes)))
        return {str(file.relative_to(folder)): file for file in own}

    @property
    def remarks(self) -> list[str]:
        """On what lies beside the model, or is no tensor."""
        assets = ["assets: the ops that read these files decide their byte order"]
        return [*self.location.passed_over, *(assets if self.assets else ())]


def open_model(
    pool: WorkerPool,
    location: Location,
    writer_order: str | None = None,
    build: Build | None = None,
) -> Model:
    """`build` is the one that will load it, if that is not stock TensorFlow."""
    try:
        return _opened(pool, location, writer_order, Rules(Ledger.read(), pool.version_of, build))
    except PermissionError as error:
        raise BadInputError(f"cannot read {error.filename}: {error.strerror}") from error


def _opened(pool: WorkerPool, location: Location, writer_order: str | None, rules: Rules) -> Model:
    schema, reference = pool.subjects.wheel.schema, StagedModel(pool, REFERENCE_ENDPOINT)
    common = location, pool.subjects.wheel, reference, rules
    if location.tflite:
        if writer_order not in (None, LITTLE):
            raise BadInputError(
                "a .tflite file is little-endian by its format: drop --writer-order"
            )
        tflite = TfliteModel(pool.subjects.wheel.site(), location.tflite)
        gaps = [*location.gaps, *_refusal_of(reference, location.tflite)]
        require_little_endian([buffer.stored for buffer in tflite.buffers])
        return Model(*common, order_of_checkpoint(None), gaps, tflite=tflite)
    graph = read_graph_file(schema, location.graph) if location.graph else None
    checkpoint = Variables(reference, location.checkpoint) if location.checkpoint else None
    variables, is_big = (checkpoint.tensors, checkpoint.is_big) if checkpoint else ([], None)
    if graph is None:
        return Model(*common, order_of_checkpoint(is_big), location.gaps, variables=variables)
    found = tensors_in_file(schema, graph)
    consts, order = in_writer_order(found, graph.format, is_big, writer_order, rules)
    gaps = [*location.gaps, *gaps_in(graph, [v.name for v in variables] if checkpoint else None)]
    requests = None
    if location.folder and (file := location.folder / warm_up.FILE).is_file():
        try:
            requests = WarmUp.read(schema, file)
        except MalformedError as error:
            gaps.append(f"{warm_up.FILE}: TF Serving refuses it: {error}")
    if requests and order.is_big:
        gaps.append(f"{warm_up.FILE}: it does not say which byte order wrote it")
    return Model(
        *common, order, gaps, graph, consts, variables, None, None if order.is_big else requests
    )


def _refusal_of(reference: StagedModel, path: Path) -> list[str]:
    reference.add_files({"model.tflite": path})
    reference.send_files()
    try:
        reference.client.ask(messages.OpenTflite())
    except TensorFlowError as error:
        if error.anomaly.kind != "refusal" or "not a valid Flatbuffer" in error.anomaly.text:
            raise damaged(path, brief_error(error)) from error
        return [f"the model: TFLite refuses it on amd64: {brief_error(error)}"]
    return []
