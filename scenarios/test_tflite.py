"""A TFLite model's constant buffers are little-endian in the file and native in memory."""

from harness import TFLITE_DTYPES, Tensor, Trial, at_least, scenario, tensor_cases, tflite


@scenario(
    writers=[tflite.write],
    readers=[tflite.read],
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
