"""A signature that can be run, and the search for inputs that amd64 accepts."""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from harness.engine.client import TensorFlowError
from harness.formats.schema import MalformedError, Proto
from harness.models.inputs.fitting import Batch, NoInputError, wanted_in_words
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel, brief_error
from harness.models.verifying.generating import Generator, Sizes
from harness.models.verifying.integer_bounds import UNBOUNDED
from harness.models.verifying.randomness import RandomSource
from harness.models.verifying.rounding import Noise
from harness.models.verifying.signatures import Signature
from harness.models.verifying.tracing import Tap
from harness.models.verifying.vocabularies import Vocabularies
from harness.values.tensor import Tensor

Tensors = Mapping[str, Tensor]
Fetch = Callable[[StagedModel, Sequence[Tap], Noise | None], Iterable[Tensor]]
# Tried in turn for integers, since a model does not say how large an index it takes.
_BOUNDS = (UNBOUNDED, 10_000, 1000, 100, 10, 4)
_MOST_GROWTH = 16
_GIVE_THEM_WHOLE = (
    " NumPy drops a string's last NULs: give serialized examples as TFRecord or JSON."
)


class NotCheckedError(Exception):
    """The reason why a signature cannot be compared."""


@dataclass(frozen=True)
class Sample:
    inputs: Tensors
    on_amd64: Tensors
    place: str = ""
    """In the user's file."""
    rows: int = 1


class SignatureRun(ABC):
    """Making one, or asking for its samples, may raise NotCheckedError."""

    sizes: ClassVar[Sequence[Sizes]]
    """Tried in turn, until amd64 accepts the inputs."""
    ops: Mapping[str, set[str]]
    """Each with its dtypes."""
    barred_ops: Mapping[str, str]
    """Those that must not or cannot be run, each with the reason."""
    gaps: Sequence[str] = ()
    """What a run of it leaves out."""
    functions: Collection[str] = ()
    way = ""
    """How it is run, if that is not the plain way."""

    def __init__(
        self, model: Model, signature: Signature, given: Iterable[Batch], seed: int
    ) -> None:
        if not signature.outputs:
            raise NotCheckedError("no output was found to compare")
        self.signature = signature
        self.model = model
        self._given = given
        self._first = next(iter(given), Batch({}))
        self._seed = seed
        count = len(self._first.tensors)
        self.source = (
            "generated" if not count else "given" if count == len(signature.inputs) else "mixed"
        )

    @abstractmethod
    def results(self, staged: StagedModel, inputs: Tensors, noise: Noise | None = None) -> Tensors:
        """By the names of its outputs, in their order."""

    @abstractmethod
    def taps(self, output: str, inputs: Tensors) -> tuple[list[Tap], Fetch]:
        """The results that an output depends on, each after its own, and how to get some."""

    @abstractmethod
    def random_source(self, output: str) -> RandomSource | None:
        """A node with no seed on which the output depends."""

    @abstractmethod
    def _integer_bounds(self, names: Sequence[str]) -> list[int]:
        """Beyond its bound, an input could make the run very long or overflow a float."""

    def _graph(self) -> Proto:
        return None

    @property
    def _vocabularies(self) -> Vocabularies:
        return {}

    def samples(self) -> list[Sample]:
        """The first has integers of 0 or 1, which nearly any model takes. A second has larger."""
        sizes, first = self._sample(self._first)
        return [first, *self._with_large_integers(sizes, first)]

    def later_samples(self) -> Iterator[Sample]:
        """For the rest of the user's rows. Those that amd64 refuses are a gap."""
        refused = []
        for batch in itertools.islice(self._given, 1, None):
            try:
                yield self._sample(batch)[1]
            except NotCheckedError as reason:
                refused.append(f"the signature {self.signature.name}: {reason}")
        self.gaps = [*self.gaps, *refused[:1]]

    def _sample(self, given: Batch) -> tuple[Sizes, Sample]:
        batches = [Sizes(batch=t.shape[0]) for t in given.tensors.values() if t.shape]
        refusal, tried = None, list[object]()
        for sizes in *batches[:1], *self.sizes:
            try:
                inputs = self._inputs(given, sizes, {})
                if (shapes := [tensor.shape for tensor in inputs.values()]) not in tried:
                    tried.append(shapes)
                    results = self.results(self.model.reference, inputs)
                    return sizes, Sample(inputs, results, given.place, given.rows)
            except NoInputError as error:
                if not tried:
                    raise NotCheckedError(str(error)) from error
            except TensorFlowError as error:
                refusal = refusal or error
            except MalformedError as error:
                raise NotCheckedError(f"an output cannot be compared: {error}") from error
        assert refusal
        wanted = {n: i for n, i in self.signature.inputs.items() if n not in given.tensors}
        hint = f" Give --inputs, with {wanted_in_words(wanted)}." if wanted else ""
        if "example" in refusal.anomaly.text.lower() and not (wanted or given.place):
            hint = _GIVE_THEM_WHOLE
        place = f" with {given.place}" if given.place else ""
        raise NotCheckedError(
            f"it does not run on amd64 either{place}: {brief_error(refusal)}{hint}"
        )

    def _with_large_integers(self, sizes: Sizes, first: Sample) -> list[Sample]:
        def accepted(bounds: Mapping[str, int]) -> Sample | None:
            inputs = self._inputs(self._first, sizes, bounds)
            with contextlib.suppress(TensorFlowError):
                results = self.results(self.model.reference, inputs)
                if _size_of(results) <= _MOST_GROWTH * (_size_of(first.on_amd64) + _MOST_GROWTH):
                    return Sample(inputs, results, rows=first.rows)
            return None

        widest = self._inputs(self._first, sizes, dict.fromkeys(first.inputs, UNBOUNDED))
        if not (names := [name for name in widest if widest[name] != first.inputs[name]]):
            return []
        most = dict(zip(names, self._integer_bounds(names), strict=True))
        if found := accepted(most):
            return [found]
        taken: dict[str, int] = {}
        for name, largest in most.items():
            for bound in (each for each in _BOUNDS if each <= largest):
                if sample := accepted(taken | {name: bound}):
                    taken[name], found = bound, sample
                    break
        return [found] if found else []

    def _inputs(self, given: Batch, sizes: Sizes, bounds: Mapping[str, int]) -> dict[str, Tensor]:
        if given.tensors.keys() == self.signature.inputs.keys():
            return {name: given.tensors[name] for name in self.signature.inputs}
        known = self.model.schema, self._graph(), self._seed, sizes, self._vocabularies
        generator, inputs = Generator(*known), {}
        for name, wanted in self.signature.inputs.items():
            try:
                inputs[name] = given.tensors.get(name) or generator.make(wanted, bounds.get(name))
            except NoInputError as error:
                raise NoInputError(f"the input {name} cannot be made: {error}") from error
        return inputs


def _size_of(tensors: Tensors) -> int:
    return sum(tensor.size for tensor in tensors.values())
