"""Runs a signature on amd64 and on the target, compares the outputs, and finds where they part."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from harness.engine.client import TensorFlowError
from harness.environments.cache import progress
from harness.formats.schema import MalformedError, Proto
from harness.judging.closeness import compare
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel, gist
from harness.models.verifying.generating import Generator, Sizes
from harness.models.verifying.inputs import NoInputError, wanted_in_words
from harness.models.verifying.signatures import Signature
from harness.models.verifying.tracing import Place, Tap
from harness.values.tensor import Tensor

_LACKS_AN_OP = re.compile(r"No OpKernel|No registered '|Op type not registered")
_OTHER_VERSION = "the wheel answers otherwise, so it was held to the same tree on amd64"
Fetch = Callable[[StagedModel, Sequence[Tap]], Iterable[Tensor]]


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


class SignatureRun(ABC):
    """A signature and its inputs. Making one, or running it on amd64, may raise NotCheckedError."""

    sizes: ClassVar[Sequence[Sizes]]
    """Tried in turn, until amd64 accepts the inputs."""
    ops: Mapping[str, set[str]]
    """Each with its dtypes."""
    custom_ops: Sequence[str] = ()

    def __init__(
        self, model: Model, signature: Signature, given: Mapping[str, Tensor], seed: int
    ) -> None:
        if not signature.outputs:
            raise NotCheckedError("no output was found to compare")
        self.signature = signature
        self._model = model
        self._given = given
        self._seed = seed
        is_whole = len(given) == len(signature.inputs)
        self._source = "generated" if not given else "given" if is_whole else "mixed"
        self._reference = model.reference
        self._inputs: dict[str, Tensor] = {}
        self._expected: Mapping[str, Tensor] = {}

    @abstractmethod
    def _results(self, staged: StagedModel) -> Mapping[str, Tensor]: ...

    @abstractmethod
    def _taps(self, output: str) -> tuple[list[Tap], Fetch]:
        """The results that an output depends on, each after its own, and how to get some."""

    def _graph(self) -> Proto:
        return None

    def run_on_amd64(self) -> Mapping[str, Tensor]:
        refusal = None
        for inputs in self._attempts():
            self._inputs = inputs
            try:
                self._expected = self._results(self._reference)
                return self._expected
            except TensorFlowError as error:
                refusal = refusal or error
            except MalformedError as error:
                raise NotCheckedError(f"an output cannot be compared: {error}") from error
        assert refusal
        wanted = {n: i for n, i in self.signature.inputs.items() if n not in self._given}
        hint = f" Give --inputs, with {wanted_in_words(wanted)}." if wanted else ""
        raise NotCheckedError(f"it does not run on amd64 either: {gist(refusal)}{hint}")

    def _attempts(self) -> Iterator[dict[str, Tensor]]:
        batches = [Sizes(batch=t.shape[0]) for t in self._given.values() if t.shape]
        graph, tried = self._graph(), list[object]()
        for sizes in *batches[:1], *self.sizes:
            generator, inputs = Generator(self._model.schema, graph, self._seed, sizes), {}
            for name, wanted in self.signature.inputs.items():
                try:
                    inputs[name] = self._given.get(name) or generator.make(wanted)
                except NoInputError as error:
                    if tried:
                        return
                    raise NotCheckedError(f"the input {name} cannot be made: {error}") from error
            if (shapes := [tensor.shape for tensor in inputs.values()]) not in tried:
                tried.append(shapes)
                yield inputs

    def check(
        self,
        target: StagedModel,
        tolerance: float | None,
        is_suspect: bool,
        control: Callable[[], StagedModel] | None = None,
    ) -> list[Output]:
        """`is_suspect`: a fault is known in it. `control` gives the target's own tree on amd64."""
        progress.info("running %s on %s", self.signature.name or "it", target.client.endpoint)
        seen: Mapping[str, Tensor] | TensorFlowError
        try:
            seen = self._results(target)
        except TensorFlowError as error:
            seen = error
        outputs = self._judged(seen, tolerance, is_suspect)
        if control and not all(output.matches for output in outputs):
            self._reference = control()
            try:
                self._expected = self._results(self._reference)
            except TensorFlowError as error:
                raise NotCheckedError(
                    f"this tree does not run it on amd64: {gist(error)}"
                ) from error
            again = zip(outputs, self._judged(seen, tolerance, is_suspect=True), strict=True)
            outputs = [
                old if old.matches else replace(new, detail=new.detail or _OTHER_VERSION)
                for old, new in again
            ]
        return [self._traced(replace(o, inputs=self._source), target, tolerance) for o in outputs]

    def _judged(
        self,
        seen: Mapping[str, Tensor] | TensorFlowError,
        tolerance: float | None,
        is_suspect: bool,
    ) -> list[Output]:
        if not isinstance(seen, TensorFlowError):
            return list(self._compared(seen, tolerance))
        # With nothing known against the model, a refusal may come from the runtime's age.
        is_wrong = seen.anomaly.kind != "refusal" or is_suspect
        matches = False if is_wrong and not _LACKS_AN_OP.search(seen.anomaly.text) else None
        detail = f"{seen.anomaly.kind} on {seen.client.endpoint}: {gist(seen)}"
        return all_outputs(self.signature, matches, detail)

    def _compared(self, seen: Mapping[str, Tensor], tolerance: float | None) -> Iterator[Output]:
        again: Mapping[str, Tensor] = {}
        for name in self.signature.outputs:
            output = Output(signature=self.signature.name, name=name, matches=None)
            pair = self._expected[name], seen[name]
            found = compare(
                *(pair[::-1] if self._model.order.is_big else pair), tolerance=tolerance
            )
            output = replace(output, tolerance=found.tolerance, largest_error=found.largest_error)
            if found.difference is None:
                all_nan = replace(output, detail="it is all NaN on both, which proves nothing")
                yield all_nan if found.is_all_nan else replace(output, matches=True)
                continue
            again = again or self._results(self._reference)
            if compare(self._expected[name], again[name], tolerance).difference:
                yield replace(output, detail="it is random: two runs on amd64 differ")
            else:
                yield replace(output, matches=False, detail=found.difference)

    def _traced(self, output: Output, target: StagedModel, tolerance: float | None) -> Output:
        if output.matches is not False:
            return output
        progress.info("looking for the first node that differs in %s", output.name)
        taps, fetch = self._taps(output.name)
        # A target that fails half-way can still give the nodes before the failure.
        agreed, end, failed, failure = 0, len(taps), len(taps), None
        while agreed < end:
            some = taps[agreed:end]
            try:
                seen, right = fetch(target, some), fetch(self._reference, some)
            except TensorFlowError as error:
                failed, failure = end, error.anomaly.text if error.client is target.client else None
            else:
                for tap, wanted, value in zip(some, right, seen, strict=True):
                    if compare(wanted, value, tolerance).difference:
                        return replace(output, first_differing_node=tap.place)
                agreed = end
            end = (agreed + failed) // 2
        return replace(output, first_differing_node=_failing(taps[agreed:], failure))


def _failing(taps: Sequence[Tap], failure: str | None) -> Place | None:
    """The first of these cannot be had. A function runs whole, so in one only the message tells."""
    if failure is None:
        return None
    named = re.findall(r"\{\{node (\S+)\}\}", failure)
    places = [tap.place for tap in taps]
    found = (p for p in places if any(f"/{name}".endswith(f"/{p.name}") for name in named))
    return next(found, places[0] if places[0].where == places[-1].where else None)
