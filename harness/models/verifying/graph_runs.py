"""A signature of a graph, run in a session."""

from collections.abc import Iterator, Mapping, Sequence

from harness.formats.op_graphs import text
from harness.formats.schema import Proto
from harness.models.reading.dataflow import ops_in
from harness.models.reading.model import Model
from harness.models.reading.staged import SessionRun, StagedModel
from harness.models.verifying.generating import Sizes
from harness.models.verifying.output_checks import Fetch, SignatureRun
from harness.models.verifying.signatures import Signature, excerpt, graph_in, table_initializers
from harness.models.verifying.tracing import Tap, add_taps
from harness.values.tensor import Tensor
from harness.workers.python import messages


class GraphRun(SignatureRun):
    sizes = (Sizes(), Sizes(1), Sizes(1, 1), *(Sizes(1, rank=rank) for rank in (0, 2, 3, 4)))

    def __init__(
        self, model: Model, signature: Signature, given: Mapping[str, Tensor], seed: int
    ) -> None:
        super().__init__(model, signature, given, seed)
        self.ops = ops_in(self._graph())
        described = model.reference.client.ask(messages.DescribeOps(sorted(self.ops))).definitions
        parsed = (model.schema.parse("OpDef", raw) for raw in described)
        self._definitions = {definition.name: definition for definition in parsed}
        self.custom_ops = sorted(self.ops.keys() - self._definitions.keys())

    def _excerpt(self) -> Proto:
        """Made anew each time, so that memory holds one copy however many signatures there are."""
        schema, checkpoint = self._model.schema, self._model.location.checkpoint
        return excerpt(schema, self.signature, checkpoint is not None)

    def _graph(self) -> Proto:
        return graph_in(self._excerpt())

    @property
    def _feeds(self) -> dict[str, Tensor]:
        return {self.signature.inputs[name].tensor: value for name, value in self._inputs.items()}

    def _results(self, staged: StagedModel) -> dict[str, Tensor]:
        # The C++ session does not fetch what it was fed.
        fetches = sorted(set(self.signature.outputs.values()) - self._feeds.keys())
        fetched = self._run(staged, self._excerpt(), fetches) if fetches else ()
        values = self._feeds | dict(zip(fetches, fetched, strict=True))
        return {name: values[tensor] for name, tensor in self.signature.outputs.items()}

    def _taps(self, output: str) -> tuple[list[Tap], Fetch]:
        proto = self._excerpt()
        taps = add_taps(graph_in(proto), [self.signature.outputs[output]], self._definitions)

        def fetch(staged: StagedModel, some: Sequence[Tap]) -> Iterator[Tensor]:
            return self._run(staged, proto, [tap.tensor for tap in some])

        return [tap for tap in taps if tap.tensor not in self._feeds], fetch

    def _run(self, staged: StagedModel, proto: Proto, fetches: Sequence[str]) -> Iterator[Tensor]:
        steps, checkpoint = [], self._model.location.checkpoint
        meta_graph = self.signature.meta_graph
        is_v1 = checkpoint is not None and checkpoint.version == "v1"
        if checkpoint and is_v1 and meta_graph and meta_graph.HasField("saver_def"):
            # A SavedModel's loaders restore only V2 checkpoints.
            proto.meta_graphs[0].ClearField("saver_def")
            feeds = {meta_graph.saver_def.filename_tensor_name: text(staged.prefix(checkpoint))}
            steps.append(SessionRun(feeds, targets=[meta_graph.saver_def.restore_op_name]))
        if tables := table_initializers(self.signature):
            steps.append(SessionRun(targets=tables))
        staged.run(proto, [*steps, SessionRun(self._feeds, fetches)])
        return map(staged.whole, range(len(fetches)))
