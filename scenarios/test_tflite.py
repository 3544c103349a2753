"""A TFLite model's constant buffers are little-endian in the file and native in memory."""

from harness import (
    CALLERS_VALUE,
    REFERENCE,
    SECOND_INTERPRETERS_VALUE,
    TFLITE_DTYPES,
    Cell,
    Tensor,
    Trial,
    at_least,
    scenario,
    tensor_cases,
    tflite,
)

CONSTANTS = tensor_cases(fit=lambda tensor, _: at_least(tensor, 1), long=4099)


@scenario(
    writers=[tflite.write],
    readers=[tflite.read],
    dtypes=TFLITE_DTYPES,
    cases=CONSTANTS,
    checks=[CALLERS_VALUE],
)
def tflite_buffers(trial: Trial, tensors: list[Tensor]) -> None:
    """`write_model` and `read_model` keep every value, in buffers shared between subgraphs too."""
    buffers = [tflite.buffer_of(tensor) for tensor in tensors]
    file = tflite.write(trial.writer, tensors)
    trial.wrote(file.stored, buffers)
    trial.wrote(file.after, buffers, CALLERS_VALUE)
    trial.read(tflite.read(trial.reader, file, tensors), file.stored)


def is_worth_loading(cell: Cell) -> bool:
    """One loader does for what s390x wrote. Its strings are held to their bytes above."""
    is_plain = cell.variant == "BuildFromFile" and cell.dtype != "string"
    return is_plain or not cell.writer.is_big_endian


@scenario(
    writers=[tflite.write],
    readers=[tflite.load],
    dtypes=TFLITE_DTYPES,
    variants=tflite.LOADERS,
    where=is_worth_loading,
    cases=CONSTANTS,
    checks=[SECOND_INTERPRETERS_VALUE],
)
def tflite_loaders(trial: Trial, tensors: list[Tensor]) -> None:
    """Each way to load a model gives every interpreter of it the stored constants."""
    file = tflite.write(trial.writer, tensors)
    trial.wrote(file.stored, [tflite.buffer_of(tensor) for tensor in tensors])
    first, second = tflite.load(trial.reader, file, tensors, trial.variant)
    trial.read(first, file.stored)
    trial.read(second, file.stored, SECOND_INTERPRETERS_VALUE)


@scenario(
    writers=REFERENCE,
    readers=[tflite.load],
    dtypes=["int8", "int32", "float32"],
    variants=["BuildFromFile", "BuildFromBuffer"],
    cases=CONSTANTS,
)
def tflite_offset_buffers(trial: Trial, tensors: list[Tensor]) -> None:
    """So does a model whose buffers lie behind its flatbuffer."""
    file = tflite.write_at_offsets(trial.writer, tensors)
    trial.read(tflite.load(trial.reader, file, tensors, trial.variant)[0], file.stored)
