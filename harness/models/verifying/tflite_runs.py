"""A signature of a `.tflite` model, run by the interpreter."""

from collections.abc import Iterator, Mapping, Sequence

from harness.formats.tflite import TENSOR_TYPES
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.reading.tflite_model import TfliteModel
from harness.models.verifying.generating import Sizes
from harness.models.verifying.output_checks import Fetch, NotCheckedError, SignatureRun
from harness.models.verifying.signatures import Input, Signature
from harness.models.verifying.stored_checks import SIZE_LIMIT
from harness.models.verifying.tflite_excerpts import computing
from harness.models.verifying.tracing import Place, Tap
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.dtypes import BY_NAME
from harness.values.tensor import Tensor
from harness.workers.python import messages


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
        self, model: Model, signature: Signature, given: Mapping[str, Tensor], seed: int
    ) -> None:
        super().__init__(model, signature, given, seed)
        assert model.tflite
        self._file = model.tflite
        self._entry = next(each for each in self._file.signatures if each.name == signature.name)
        self._subgraph = self._file.subgraphs[self._entry.subgraph]
        self.ops = {op.op: set() for each in self._file.subgraphs for op in each.operators}
        if len(self._file.content) > SIZE_LIMIT:
            raise NotCheckedError("the file is past the limit of 900 MiB")
        for tensor in (self._subgraph.tensors[at] for at in self._entry.outputs.values()):
            if not _number(tensor.dtype_name):
                raise NotCheckedError(f"the dtype {tensor.dtype_name} cannot be compared")

    def _results(self, staged: StagedModel) -> dict[str, Tensor]:
        outputs = self._entry.outputs
        return dict(zip(outputs, self._run(staged, [*outputs.values()]), strict=True))

    def _taps(self, output: str) -> tuple[list[Tap], Fetch]:
        subgraph, needed, taps = self._subgraph, {self._entry.outputs[output]}, []
        makers: dict[str, int] = {}
        for count, operator in reversed([*enumerate(subgraph.operators, 1)]):
            for at in needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                if dtype := _number(subgraph.tensors[at].dtype_name):
                    taps.append(
                        Tap(Place(subgraph.where, operator.name, operator.op), str(at), dtype)
                    )
                    makers[str(at)] = count

        def fetch(staged: StagedModel, some: Sequence[Tap]) -> list[Tensor]:
            return self._run(staged, [int(tap.tensor) for tap in some], makers[some[-1].tensor])

        return taps[::-1], fetch

    def _run(
        self, staged: StagedModel, outputs: Sequence[int], operators: int | None = None
    ) -> list[Tensor]:
        inputs = {self._entry.inputs[name]: value for name, value in self._inputs.items()}
        shapes = {at: value.shape for at, value in inputs.items()}
        files = {
            "model.tflite": computing(self._file, self._entry.subgraph, shapes, outputs, operators)
        }
        feeds = [*map(to_wire, inputs.values())]
        return tensors_in_reply(staged.client.ask(messages.RunTflite(files, feeds, [1])))
