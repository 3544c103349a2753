"""A signature of a `.tflite` model, run by the interpreter."""

from collections.abc import Iterable, Iterator, Sequence

from harness.formats.tflite import TENSOR_TYPES
from harness.models.inputs.fitting import Batch
from harness.models.reading.model import UNKNOWN_OP, Model
from harness.models.reading.staged import StagedModel
from harness.models.reading.tflite_model import FLEX, Operator, TfliteModel, flex_node
from harness.models.verifying.generating import Sizes
from harness.models.verifying.hazards import MAY_REACH_OUT, stays_in_memory
from harness.models.verifying.integer_bounds import bound_in_tflite
from harness.models.verifying.randomness import RandomSource
from harness.models.verifying.rounding import SUMS, Noise
from harness.models.verifying.signature_runs import Fetch, NotCheckedError, SignatureRun, Tensors
from harness.models.verifying.signatures import Input, Signature
from harness.models.verifying.stored_checks import SIZE_LIMIT
from harness.models.verifying.tflite_excerpts import computing
from harness.models.verifying.tracing import Place, Tap
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.dtypes import BY_NAME
from harness.values.tensor import Tensor

_RANDOM_OPS = ("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")
_RUNS_SUBGRAPHS = ("IF", "WHILE", "READ_VARIABLE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE")


def signatures_of(model: TfliteModel) -> Iterator[Signature]:
    for each in model.signatures:
        tensors = model.subgraphs[each.subgraph].tensors
        inputs = {
            name: Input(tensors[at].name, _number(tensors[at].dtype_name), tensors[at].shape)
            for name, at in each.inputs.items()
        }
        outputs = {name: tensors[at].name for name, at in each.outputs.items()}
        yield Signature(each.name, None, None, inputs, outputs)


def _number(dtype_name: str) -> int:
    return BY_NAME[dtype_name].enum if dtype_name in TENSOR_TYPES else 0


class TfliteRun(SignatureRun):
    sizes = (Sizes(1), Sizes(1, 1))

    def __init__(
        self,
        model: Model,
        signature: Signature,
        given: Iterable[Batch],
        seed: int,
        with_xnnpack: bool = False,
    ) -> None:
        super().__init__(model, signature, given, seed)
        self._options = [messages.XNNPACK] * with_xnnpack
        self.way = "with XNNPACK" * with_xnnpack
        assert model.tflite
        self._file = model.tflite
        self._entry = next(each for each in self._file.signatures if each.name == signature.name)
        self._subgraph = self._file.subgraphs[self._entry.subgraph]
        self.ops = {
            op: set() for op in (*(each.op for each in self._file.operators), *self._options)
        }
        self.barred_ops = {
            each.op: why for each in self._file.operators if (why := self._why_barred(each))
        }
        if len(self._file.content) > SIZE_LIMIT:
            raise NotCheckedError("the file is past the limit of 900 MiB")
        for tensor in (self._subgraph.tensors[at] for at in self._entry.outputs.values()):
            if not _number(tensor.dtype_name):
                raise NotCheckedError(f"the dtype {tensor.dtype_name} cannot be compared")

    def _why_barred(self, operator: Operator) -> str | None:
        """Built-in ops stay in memory."""
        definition = self.model.op_definitions.get(operator.op.removeprefix(FLEX))
        if operator.flex_node is None or definition is None:
            return UNKNOWN_OP if operator.is_custom else None
        node = flex_node(self.model.schema, operator)
        return None if stays_in_memory(definition, node.attr) else MAY_REACH_OUT

    def random_source(self, output: str) -> RandomSource | None:
        behind = [operator for _, operator, _ in self._behind(output)]
        elsewhere = self._file.operators if any(o.op in _RUNS_SUBGRAPHS for o in behind) else []
        sources = (
            RandomSource(f"{each.name} ({each.op})", each in behind)
            for each in (*behind, *elsewhere)
            if each.op in _RANDOM_OPS and not any(each.options.values())
        )
        return next(sources, None)

    def _integer_bounds(self, names: Sequence[str]) -> list[int]:
        return [bound_in_tflite(self._subgraph, self._entry.inputs[name]) for name in names]

    def results(self, staged: StagedModel, inputs: Tensors, noise: Noise | None = None) -> Tensors:
        outputs = self._entry.outputs
        return dict(
            zip(outputs, self._run(staged, inputs, [*outputs.values()], noise), strict=True)
        )

    def _behind(self, output: str) -> Iterator[tuple[int, Operator, int]]:
        """Each tensor that it needs, last first, with its operator and that one's number."""
        needed = {self._entry.outputs[output]}
        for count, operator in reversed([*enumerate(self._subgraph.operators, 1)]):
            for at in needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                yield at, operator, count

    def taps(self, output: str, inputs: Tensors) -> tuple[list[Tap], Fetch]:
        subgraph, taps, makers = self._subgraph, [], dict[str, int]()
        for at, operator, count in self._behind(output):
            if dtype := _number(subgraph.tensors[at].dtype_name):
                taps.append(Tap(Place(subgraph.where, operator.name, operator.op), str(at), dtype))
                makers[str(at)] = count

        def fetch(staged: StagedModel, some: Sequence[Tap], noise: Noise | None) -> list[Tensor]:
            tensors = [int(tap.tensor) for tap in some]
            return self._run(staged, inputs, tensors, noise, makers[some[-1].tensor])

        return taps[::-1], fetch

    def _run(
        self,
        staged: StagedModel,
        given: Tensors,
        outputs: Sequence[int],
        noise: Noise | None,
        operators: int | None = None,
    ) -> list[Tensor]:
        if self.barred_ops:
            raise NotCheckedError(f"it needs {', '.join(self.barred_ops)}")
        # No node can be put before a sum here, so what the terms are made from is moved.
        move = noise.on_values if noise and any(map(SUMS.fullmatch, self.ops)) else None
        inputs = {self._entry.inputs[n]: move(each) if move else each for n, each in given.items()}
        shapes = {at: value.shape for at, value in inputs.items()}
        content = computing(self._file, self._entry.subgraph, shapes, outputs, operators, move)
        request = messages.RunTflite(
            {"model.tflite": content}, [*map(to_wire, inputs.values())], [1], options=self._options
        )
        return tensors_in_reply(staged.client.ask(request))
