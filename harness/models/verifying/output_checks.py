"""Compares what a signature gives on the target with amd64, and says why an output differs."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from harness.engine.client import TensorFlowError
from harness.judging.closeness import as_floats, largest_magnitude
from harness.judging.computations import Basis, Reference, hold_to_amd64
from harness.models.reading.staged import StagedModel, brief_error
from harness.models.verifying.first_difference import first_difference
from harness.models.verifying.rounding import slack_of
from harness.models.verifying.signature_runs import NotCheckedError, Sample, SignatureRun, Tensors
from harness.models.verifying.signatures import Signature
from harness.models.verifying.tracing import Place
from harness.progress import progress

_LACKS_AN_OP = re.compile(r"No OpKernel|No registered '|Op type not registered")
_OTHER_VERSION = "the wheel answers otherwise, so it was held to the same tree on amd64"
_SUBNORMALS = "subnormal numbers are the cause: amd64 flushes them to zero, and s390x keeps them"
# An error beyond this share of the tensor's largest value is rounding only if terms cancel.
_LARGE_ERROR = 0.1
_MORE_NOISE = 16
_RUNS_TO_CLEAR_A_RANDOM_OP = 24


@dataclass(frozen=True, kw_only=True)
class Output:
    signature: str
    name: str
    matches: bool | None
    inputs: str | None = None
    """given, generated or mixed."""
    rows: int | None = None
    """How many of the user's rows or requests were run."""
    tolerance: float | None = None
    largest_error: float | None = None
    detail: str | None = None
    first_differing_node: Place | None = None


@dataclass(frozen=True)
class Target:
    staged: StagedModel
    tolerance: float | None
    loads_wrongly: bool
    faulty_ops: Collection[str]
    control: Callable[[], StagedModel] | None = None
    """Builds the same tree for amd64. A user's own TensorFlow has none."""


def all_outputs(signature: Signature, matches: bool | None, detail: str) -> list[Output]:
    names = signature.outputs or [""]
    return [Output(signature=signature.name, name=n, matches=matches, detail=detail) for n in names]


def check(run: SignatureRun, samples: Sequence[Sample], target: Target) -> list[Output]:
    """One sample that differs is enough, and otherwise one that matches."""
    name = " ".join(filter(None, [run.signature.name or "it", run.way]))
    progress.info("running %s on %s", name, target.staged.client.endpoint)
    found: list[Output] = []
    rows = 0
    for sample in itertools.chain(samples, run.later_samples()):
        where = " ".join(filter(None, [sample.place and f"in {sample.place}", run.way]))
        outputs = [_placed(each, where) for each in _check_sample(run, sample, target)]
        found = [*map(_merged, found, outputs)] if found else outputs
        rows += sample.rows if sample.place else 0
        if all(output.matches is False for output in found):
            break
    return [replace(output, inputs=run.source, rows=rows or None) for output in found]


def of_both_ways(first: Output, second: Output) -> Output:
    """Each way of running it must match."""
    return _worst(first, second, (False, None, True))


def _merged(first: Output, second: Output) -> Output:
    return _worst(first, second, (False, True, None))


def _worst(first: Output, second: Output, order: Sequence[bool | None]) -> Output:
    if first.matches and second.matches:
        error = max(first.largest_error or 0, second.largest_error or 0) or first.largest_error
        return replace(first, largest_error=error, detail=first.detail or second.detail)
    return min(first, second, key=lambda output: order.index(output.matches))


def _placed(output: Output, where: str) -> Output:
    is_worth_saying = where and output.detail and not output.matches
    return replace(output, detail=f"{output.detail} ({where})") if is_worth_saying else output


def _check_sample(run: SignatureRun, sample: Sample, target: Target) -> list[Output]:
    seen: Tensors | TensorFlowError
    try:
        seen = run.results(target.staged, sample.inputs)
    except TensorFlowError as error:
        seen = error
        if _LACKS_AN_OP.search(error.anomaly.text):
            return all_outputs(run.signature, None, _described(error))

    @functools.cache
    def control() -> _Comparison | None:
        if target.control is None:
            return None
        staged = target.control()
        try:
            on_control = Sample(sample.inputs, run.results(staged, sample.inputs))
        except TensorFlowError as error:
            raise NotCheckedError(
                f"this tree does not run it on amd64: {brief_error(error)}"
            ) from error
        return _Comparison(run, on_control, staged, seen, target)

    def held(name: str) -> Output:
        assess = functools.partial(_Comparison.output, name=name)
        output, basis = hold_to_amd64(assess, wheel.is_unexplained, wheel, control)
        if basis is Basis.CONTROL:
            return replace(output, detail=output.detail or _OTHER_VERSION)
        is_refused = isinstance(seen, TensorFlowError) and seen.anomaly.kind == "refusal"
        # With nothing known against the model, it may come from the age of the user's build.
        if is_refused and basis is Basis.WHEEL_FOR_LACK_OF_A_CONTROL:
            return replace(output, matches=None)
        return output

    wheel = _Comparison(run, sample, run.model.reference, seen, target)
    return [*map(held, run.signature.outputs)]


def _described(error: TensorFlowError) -> str:
    return f"{error.anomaly.kind} on {error.client.endpoint}: {brief_error(error)}"


class _Comparison(Reference):
    def __init__(
        self,
        run: SignatureRun,
        sample: Sample,
        staged: StagedModel,
        seen: Tensors | TensorFlowError,
        target: Target,
    ) -> None:
        """`staged` is the model on amd64 that gave the sample."""
        again = functools.partial(run.results, staged, sample.inputs)
        super().__init__(sample.on_amd64, again, target.tolerance)
        self.run, self.inputs, self.staged = run, sample.inputs, staged
        self.seen, self.target = seen, target
        self._flushed: set[str] = set()
        self._slacks: dict[float, dict[str, NDArray[Any]]] = {}

    def output(self, name: str) -> Output:
        output = self._compared(Output(signature=self.run.signature.name, name=name, matches=None))
        if output.matches is not False:
            return output
        progress.info("looking for the first node that differs in %s", name)
        models = self.run.model.reference, self.staged, self.target.staged
        taps, fetch = self.run.taps(name, self.inputs)
        place, is_flushed = first_difference(
            taps, fetch, self.inputs, *models, self.target.tolerance
        )
        if is_flushed:
            self._flushed.add(name)
            output = replace(output, detail=f"{output.detail}; {_SUBNORMALS}")
        return replace(output, first_differing_node=place)

    def is_unexplained(self, output: Output) -> bool:
        """It differs, and nothing shows that the CPU is the cause and not the version."""
        place, faulty = output.first_differing_node, self.target.faulty_ops
        has_a_faulty_op = place.op in faulty if place else self.run.ops.keys() & faulty
        is_explained = self.target.loads_wrongly or has_a_faulty_op
        return output.matches is False and not (is_explained or output.name in self._flushed)

    def _compared(self, output: Output) -> Output:
        name = output.name
        if isinstance(self.seen, TensorFlowError):
            return replace(output, matches=False, detail=_described(self.seen))
        source = self.run.random_source(name)
        if source and (source.is_certain or self.is_random(name, _RUNS_TO_CLEAR_A_RANDOM_OP)):
            return replace(output, detail=f"it is random: {source.node} has no seed")
        right, seen = self.outputs[name], self.seen[name]
        pair = (seen, right) if self.run.model.order.is_big else (right, seen)
        found = self.compare(*pair)
        output = replace(output, tolerance=found.tolerance, largest_error=found.largest_error)
        if found.difference is None:
            all_nan = replace(output, detail="it is all NaN on both, which proves nothing")
            return all_nan if found.is_all_nan else replace(output, matches=True)
        if self.is_random(name, 1):
            return replace(output, detail="it is random: two runs on amd64 differ")
        if not self.target.loads_wrongly and found.differing is not None:
            slack = self._slack(name)
            if not found.tolerance:
                if (
                    slack[found.differing].all()
                    and not self.run.ops.keys() & self.target.faulty_ops
                ):
                    return replace(output, detail=f"rounding decides it: {found.difference}")
            elif (found := self.compare(*pair, slack)).difference is None:
                return self._within_rounding(output)
        return replace(output, matches=False, detail=found.difference)

    def _within_rounding(self, output: Output) -> Output:
        name, right = output.name, self.outputs[output.name]
        # A sum moves as far as its terms are moved. A hash of one jumps at once, and shows nothing.
        if (output.largest_error or 0) > _LARGE_ERROR * largest_magnitude(as_floats(right)):
            growth = self._slack(name, _MORE_NOISE).max() / self._slack(name).max()
            if growth < _MORE_NOISE / 4:
                return replace(output, detail="rounding decides it: it is not smooth in its sums")
        return replace(output, matches=True, detail="within the tolerance of the terms of its sums")

    def _slack(self, name: str, scale: float = 1) -> NDArray[Any]:
        if scale not in self._slacks:
            usual, inputs = self.outputs, self.inputs
            slack = slack_of(
                [*usual.values()],
                lambda noise: self.run.results(self.run.model.reference, inputs, noise).values(),
                self.target.tolerance,
                scale,
            )
            self._slacks[scale] = dict(zip(usual, slack, strict=True))
        return self._slacks[scale][name]
