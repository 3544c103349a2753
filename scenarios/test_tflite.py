"""A TFLite model's constant buffers are little-endian in the file and native in memory."""

from harness.engine.scenario import scenario, tensor_cases
from harness.engine.trial import Trial
from harness.formats.tflite import TFLITE_DTYPES
from harness.operations import tflite
from harness.values.encodings import at_least
from harness.values.tensor import Tensor


@scenario(
    writers="full py",
    readers="full py",
    dtypes=TFLITE_DTYPES,
    cases=tensor_cases(fit=lambda tensor, _: at_least(tensor, 1), long=4099),
)
def tflite_buffers(trial: Trial, tensors: list[Tensor]) -> None:
    """`write_model` and `read_model` keep every value, in buffers shared between subgraphs too."""
    buffers = [tflite.buffer_of(tensor) for tensor in tensors]
    file = tflite.write(trial.writer, tensors)
    trial.wrote(file.stored, buffers)
    trial.wrote(file.after, buffers, "caller's value")
    trial.read(tflite.read(trial.reader, file, tensors), file.stored)
