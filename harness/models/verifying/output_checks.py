"""Runs each signature on amd64 and on the target, and compares the outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.engine.client import TensorFlowError
from harness.environments.cache import progress
from harness.formats.op_graphs import text
from harness.formats.schema import MalformedError, Proto
from harness.judging.closeness import compare
from harness.models.reading.dataflow import ops_in
from harness.models.reading.model import Model
from harness.models.reading.staged import SessionRun, StagedModel, gist
from harness.models.verifying import inputs
from harness.models.verifying.signatures import Signature, excerpt, graph_in, table_initializers
from harness.models.verifying.tracing import Place, add_taps
from harness.values.tensor import Tensor
from harness.workers.python import messages

_LACKS_AN_OP = re.compile(r"No OpKernel|No registered '|Op type not registered")


@dataclass(frozen=True, kw_only=True)
class Output:
    signature: str
    name: str
    matches: bool | None
    inputs: str | None = None
    """given, generated or mixed."""
    tolerance: float | None = None
    largest_error: float | None = None
    detail: str | None = None
    first_differing_node: Place | None = None


class NotCheckedError(Exception):
    """The reason why a signature cannot be compared."""


def all_outputs(signature: Signature, matches: bool | None, detail: str) -> list[Output]:
    names = signature.outputs or [""]
    return [Output(signature=signature.name, name=n, matches=matches, detail=detail) for n in names]


class SignatureRun:
    """A signature and its inputs. Making one, or running it on amd64, may raise NotCheckedError."""

    def __init__(
        self, model: Model, signature: Signature, given: Mapping[str, Tensor], seed: int
    ) -> None:
        self.signature = signature
        self._model = model
        self._outputs = {name: tensor for name, tensor in signature.outputs.items() if tensor}
        if not self._outputs:
            raise NotCheckedError("no dense output was found to compare")
        schema, graph = model.schema, graph_in(self.excerpt())
        self.ops = ops_in(graph)
        described = model.reference.client.ask(messages.DescribeOps(sorted(self.ops))).definitions
        self._definitions = {d.name: d for d in (schema.parse("OpDef", raw) for raw in described)}
        self.custom_ops = sorted(self.ops.keys() - self._definitions.keys())
        self._feeds: dict[str, Tensor] = {}
        random = np.random.default_rng(seed)
        for name, wanted in signature.inputs.items():
            try:
                self._feeds[wanted.tensor] = given.get(name) or inputs.generated(
                    schema, graph, wanted, random
                )
            except inputs.NoInputError as error:
                raise NotCheckedError(f"the input {name} cannot be made: {error}") from error
        self._source = (
            "generated"
            if not given
            else "given"
            if len(given) == len(signature.inputs)
            else "mixed"
        )
        self._expected: dict[str, Tensor] = {}

    def excerpt(self) -> Proto:
        """Made anew each time, so that memory holds one copy however many signatures there are."""
        schema, checkpoint = self._model.schema, self._model.location.checkpoint
        return excerpt(schema, self.signature, checkpoint is not None)

    def run_on_amd64(self) -> dict[str, Tensor]:
        try:
            self._expected = self._results(self._model.reference)
        except TensorFlowError as error:
            hint = " Give --inputs." if self._source != "given" and self._feeds else ""
            raise NotCheckedError(
                f"it does not run on amd64 either: {gist(error)}{hint}"
            ) from error
        except MalformedError as error:
            raise NotCheckedError(f"an output cannot be compared: {error}") from error
        return self._expected

    def check(
        self, target: StagedModel, tolerance: float | None, loads_wrongly: bool
    ) -> list[Output]:
        progress.info("running %s on %s", self.signature.name, target.client.endpoint)
        try:
            seen = self._results(target)
        except TensorFlowError as error:
            # With every stored tensor right, a refusal may come from the runtime's age.
            is_wrong = error.anomaly.kind != "refusal" or loads_wrongly
            matches = False if is_wrong and not _LACKS_AN_OP.search(error.anomaly.text) else None
            detail = f"{error.anomaly.kind} on {target.client.endpoint}: {gist(error)}"
            outputs = all_outputs(self.signature, matches, detail)
        else:
            outputs = list(self._compared(seen, tolerance))
        wrong = [output.name for output in outputs if output.matches is False]
        places = self._first_differences(target, wrong, tolerance) if wrong else {}
        return [
            replace(o, inputs=self._source, first_differing_node=places.get(o.name))
            for o in outputs
        ]

    def _compared(self, seen: Mapping[str, Tensor], tolerance: float | None) -> Iterator[Output]:
        again: dict[str, Tensor] = {}
        for name in self.signature.outputs:
            output = Output(signature=self.signature.name, name=name, matches=None)
            if name not in seen:
                yield replace(output, detail="it is a sparse or ragged tensor")
                continue
            found = compare(self._expected[name], seen[name], tolerance)
            output = replace(output, tolerance=found.tolerance, largest_error=found.largest_error)
            if found.difference is None:
                all_nan = replace(output, detail="it is all NaN on both, which proves nothing")
                yield all_nan if found.is_all_nan else replace(output, matches=True)
                continue
            again = again or self._results(self._model.reference)
            if compare(self._expected[name], again[name], tolerance).difference:
                yield replace(output, detail="it is random: two runs on amd64 differ")
            else:
                yield replace(output, matches=False, detail=found.difference)

    def _first_differences(
        self, target: StagedModel, names: Sequence[str], tolerance: float | None
    ) -> dict[str, Place | None]:
        progress.info("looking for the first node that differs")
        return {
            name: self._first_difference(target, self._outputs[name], tolerance)
            for name in names
            if name in self._outputs
        }

    def _first_difference(
        self, target: StagedModel, tensor: str, tolerance: float | None
    ) -> Place | None:
        proto, reference = self.excerpt(), self._model.reference
        taps = add_taps(graph_in(proto), [tensor], self._definitions)
        taps = [tap for tap in taps if tap.tensor not in self._feeds]
        # A target that fails half-way can still give the nodes before the failure.
        agreed, end, failed = 0, len(taps), len(taps)
        while agreed < end:
            try:
                for staged in target, reference:
                    self._run(staged, proto, [tap.tensor for tap in taps[agreed:end]])
            except TensorFlowError:
                failed = end
            else:
                for at, tap in enumerate(taps[agreed:end]):
                    if compare(reference.whole(at), target.whole(at), tolerance).difference:
                        return tap.place
                agreed = end
            end = (agreed + failed) // 2
        return None

    def _results(self, staged: StagedModel) -> dict[str, Tensor]:
        # The C++ session does not fetch what it was fed.
        fetches = sorted(set(self._outputs.values()) - self._feeds.keys())
        if fetches:
            self._run(staged, self.excerpt(), fetches)
        values = self._feeds | {tensor: staged.whole(at) for at, tensor in enumerate(fetches)}
        return {name: values[tensor] for name, tensor in self._outputs.items()}

    def _run(self, staged: StagedModel, proto: Proto, fetches: Sequence[str]) -> None:
        steps, checkpoint = [], self._model.location.checkpoint
        meta_graph = self.signature.meta_graph
        if (
            checkpoint
            and checkpoint.version == "v1"
            and meta_graph
            and meta_graph.HasField("saver_def")
        ):
            # A SavedModel's loaders restore only V2 checkpoints.
            proto.meta_graphs[0].ClearField("saver_def")
            feeds = {meta_graph.saver_def.filename_tensor_name: text(staged.prefix(checkpoint))}
            steps.append(SessionRun(feeds, targets=[meta_graph.saver_def.restore_op_name]))
        if tables := table_initializers(self.signature):
            steps.append(SessionRun(targets=tables))
        staged.run(proto, [*steps, SessionRun(self._feeds, fetches)])
