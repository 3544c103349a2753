"""A checkpoint written on one CPU restores the same bits on the other."""

from collections.abc import Callable
from dataclasses import replace

from harness import (
    DTYPES,
    LATER_DTYPES,
    REFUSED,
    UNIMPLEMENTED,
    Cases,
    Cell,
    Tensor,
    Trial,
    as_dtype,
    checkpoints,
    kind_of_answer,
    saved_models,
    scenario,
    tensor_cases,
)

# From TensorFlow's bug report 28490: [1.0] and 0.5.
REPORTED = (Tensor.of_words("bfloat16", [0x3F80]), Tensor.of_words("float32", [0x3F000000], []))


@scenario(
    writers=[checkpoints.save],
    readers=[checkpoints.restore],
    dtypes=[*DTYPES, *LATER_DTYPES],
    variants=["v1", "v1_sharded", "v2", "v2_sharded"],
    cases=tensor_cases(*REPORTED, long=4099),
    where=lambda cell: cell.variant == "v2" or as_dtype(cell.dtype or "") in DTYPES,
)
def checkpoint_tensors(trial: Trial, tensors: list[Tensor]) -> None:
    """A V2 bundle stays in its writer's order and says which that is; a V1 file holds numbers."""
    trial.require_dtype()
    version, _, sharded = trial.variant.partition("_")
    checkpoint = checkpoints.save(trial.writer, version, tensors, shards=3 if sharded else 1)
    trial.wrote(checkpoint.stored, tensors)
    trial.read(checkpoints.restore(trial.reader, checkpoint), checkpoint.stored)


def large_cases(cell: Cell) -> Cases:
    """Past the 1 MiB buffer, beyond which `BundleReader` reads by another path."""
    return Cases([Tensor.seeded(cell.dtype or "", [530_001], 4)])


@scenario(
    writers=[checkpoints.save],
    readers=[checkpoints.restore],
    dtypes=["bfloat16", "float32", "int64", "complex64"],
    variants=["v2"],
    cases=large_cases,
)
def checkpoint_large(trial: Trial, tensors: list[Tensor]) -> None:
    """Size changes nothing."""
    checkpoint_tensors.body(trial, tensors)


@scenario(
    writers=[saved_models.save_variables],
    readers=[saved_models.load, checkpoints.restore],
    dtypes=DTYPES,
    cases=tensor_cases(*REPORTED, share=0.5),
)
def checkpoint_variables(trial: Trial, tensors: list[Tensor]) -> None:
    """The `tf.Variable`s of a SavedModel come back when it is loaded."""
    model = saved_models.save_variables(trial.writer, tensors)
    trial.wrote(model.stored, tensors)
    trial.read(saved_models.load(trial.reader, model), model.stored)


DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "cut by a byte": lambda content: content[:-1],
    "empty": lambda _content: b"",
    "a bit flipped": lambda content: bytes([content[0] ^ 1]) + content[1:],
}


@scenario(
    writers=[checkpoints.save],
    readers=[checkpoints.restore],
    dtypes=["int32", "string"],
    variants=["v1", "v2_index", "v2_data"],
    # A V1 reader does not verify its blocks' checksums, on any CPU.
    cases=lambda cell: Cases(
        [name for name in DAMAGE if cell.variant != "v1" or "flip" not in name]
    ),
    batch_size=1,
)
def checkpoint_malformed(trial: Trial, damages: list[str]) -> None:
    """Both CPUs refuse a damaged checkpoint, whichever wrote it."""
    version, _, part = trial.variant.partition("_")
    whole = checkpoints.save(trial.writer, version, [Tensor.telling(trial.dtype)])
    files = {
        name: DAMAGE[damages[0]](data) if part in name else data
        for name, data in whole.files.items()
    }
    trial.both_refuse(lambda client: checkpoints.restore(client, replace(whole, files=files)))


@scenario(
    writers=[checkpoints.save_empty_variant],
    readers=[checkpoints.restore_variant],
    cases=lambda _: Cases(["variant"]),
)
def checkpoint_variant(trial: Trial, _cases: list[str]) -> None:
    """A variant tensor cannot be swapped, so a reader of the other order must refuse it."""
    files = checkpoints.save_empty_variant(trial.writer)
    answer = kind_of_answer(
        lambda client: checkpoints.restore_variant(client, files), trial.reader, UNIMPLEMENTED
    )
    same_order = trial.cell.writer.is_big_endian == trial.cell.reader.is_big_endian
    trial.read([answer], ["no error, but None" if same_order else REFUSED], "kind of answer")
