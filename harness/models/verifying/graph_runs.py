"""A signature of a graph, run in a session."""

import functools
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from harness.formats.op_graphs import text
from harness.formats.schema import Proto
from harness.models.inputs.fitting import Batch
from harness.models.reading.dataflow import ops_in
from harness.models.reading.flow import Flow
from harness.models.reading.model import UNKNOWN_OP, Model
from harness.models.reading.staged import SessionRun, StagedModel, staged_prefix
from harness.models.verifying import excerpts
from harness.models.verifying.excerpts import graph_in
from harness.models.verifying.generating import Sizes
from harness.models.verifying.hazards import hazards_in
from harness.models.verifying.integer_bounds import bound_in_graph
from harness.models.verifying.randomness import Randomness, RandomSource
from harness.models.verifying.rounding import Noise
from harness.models.verifying.signature_runs import Fetch, NotCheckedError, SignatureRun, Tensors
from harness.models.verifying.signatures import Signature
from harness.models.verifying.tracing import Tap, add_taps
from harness.models.verifying.vocabularies import Vocabularies, vocabularies_in
from harness.values.tensor import Tensor

_NO_XLA = "it asks for XLA (jit_compile), which did not run on s390x; the ops' own kernels did"


class GraphRun(SignatureRun):
    sizes = (Sizes(), Sizes(1), Sizes(1, 1), *(Sizes(1, rank=rank) for rank in (0, 2, 3, 4)))

    def __init__(
        self,
        model: Model,
        signature: Signature,
        given: Iterable[Batch],
        seed: int,
        with_compilers: bool = False,
    ) -> None:
        """`with_compilers`: both sides are a whole TensorFlow, with Grappler and XLA."""
        super().__init__(model, signature, given, seed)
        self._with_compilers = with_compilers
        self._assets = excerpts.assets_of(model.schema, signature)
        definitions, flow = model.op_definitions, Flow(graph_in(self._as_saved()))
        self.ops = ops_in(flow.graph)
        self.functions = {*flow.functions}
        fed = [each.tensor for each in signature.inputs.values()]
        self.barred_ops = dict.fromkeys(sorted(self.ops.keys() - definitions.keys()), UNKNOWN_OP)
        self.barred_ops |= hazards_in(flow, definitions, [*self._own_files()], fed)
        if excerpts.asks_for_xla(flow.graph) and not with_compilers:
            self.gaps = [f"the signature {signature.name}: {_NO_XLA}"]
        randomness = Randomness(flow, definitions, signature.outputs.values())
        self._random_sources = {n: randomness.source_of(t) for n, t in signature.outputs.items()}

    def _own_files(self) -> Iterator[str]:
        """The tensors that are given the path of a file which is staged."""
        staged, meta_graph = self.model.assets, self.signature.meta_graph
        for tensor, paths in self._assets.items():
            if all(posixpath.normpath(path) in staged for path in paths):
                yield tensor
        if self.model.location.checkpoint and meta_graph and meta_graph.HasField("saver_def"):
            yield meta_graph.saver_def.filename_tensor_name

    def _as_saved(self) -> Proto:
        """Made anew each time, so that memory holds one copy however many signatures there are."""
        has_checkpoint = self.model.location.checkpoint is not None
        return excerpts.excerpt(self.model.schema, self.signature, has_checkpoint)

    def _graph(self) -> Proto:
        return graph_in(self._as_saved())

    @functools.cached_property
    def _vocabularies(self) -> Vocabularies:
        return vocabularies_in(Flow(self._graph()), self._assets, self.model.assets)

    def random_source(self, output: str) -> RandomSource | None:
        return self._random_sources[output]

    def _integer_bounds(self, names: Sequence[str]) -> list[int]:
        bound = functools.partial(bound_in_graph, Flow(self._graph()), self.model.op_definitions)
        return [bound(self.signature.inputs[name].tensor) for name in names]

    def _feeds(self, inputs: Tensors) -> dict[str, Tensor]:
        assets = {tensor: text(f"./{paths[0]}") for tensor, paths in self._assets.items()}
        return assets | {self.signature.inputs[name].tensor: each for name, each in inputs.items()}

    def results(self, staged: StagedModel, inputs: Tensors, noise: Noise | None = None) -> Tensors:
        feeds = self._feeds(inputs)
        # The C++ session does not fetch what it was fed.
        fetches = sorted(set(self.signature.outputs.values()) - feeds.keys())
        fetched = self._run(staged, self._as_saved(), feeds, fetches, noise) if fetches else ()
        values = feeds | dict(zip(fetches, fetched, strict=True))
        return {name: values[tensor] for name, tensor in self.signature.outputs.items()}

    def taps(self, output: str, inputs: Tensors) -> tuple[list[Tap], Fetch]:
        def tapped() -> tuple[Proto, list[Tap]]:
            proto, results = self._as_saved(), [self.signature.outputs[output]]
            return proto, add_taps(graph_in(proto), results, self.model.op_definitions)

        def fetch(
            staged: StagedModel, some: Sequence[Tap], noise: Noise | None
        ) -> Iterator[Tensor]:
            return self._run(staged, tapped()[0], feeds, [tap.tensor for tap in some], noise)

        feeds = self._feeds(inputs)
        return [tap for tap in tapped()[1] if tap.tensor not in feeds], fetch

    def _run(
        self,
        staged: StagedModel,
        proto: Proto,
        feeds: Tensors,
        fetches: Sequence[str],
        noise: Noise | None,
    ) -> Iterator[Tensor]:
        """Changes `proto`."""
        if self.barred_ops:
            raise NotCheckedError(f"it needs {', '.join(self.barred_ops)}")
        if not self._with_compilers:
            excerpts.without_compilers(self.model.schema, graph_in(proto))
        if noise:
            noise.add_to_sums(graph_in(proto), self.model.op_definitions)
        steps, checkpoint = [], self.model.location.checkpoint
        meta_graph = self.signature.meta_graph
        is_v1 = checkpoint is not None and checkpoint.version == "v1"
        if checkpoint and is_v1 and meta_graph and meta_graph.HasField("saver_def"):
            # A SavedModel's loaders restore only V2 checkpoints.
            proto.meta_graphs[0].ClearField("saver_def")
            prefix = {meta_graph.saver_def.filename_tensor_name: text(staged_prefix(checkpoint))}
            steps.append(SessionRun(prefix, targets=[meta_graph.saver_def.restore_op_name]))
        if tables := excerpts.table_initializers(self.signature):
            steps.append(SessionRun(self._feeds({}), targets=tables))
        staged.run(proto, [*steps, SessionRun(feeds, fetches)], self._with_compilers)
        return map(staged.whole, range(len(fetches)))
