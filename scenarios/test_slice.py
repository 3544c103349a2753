"""Slices of a tensor have the same keys and the same contents on both CPUs."""

import itertools

from hypothesis import strategies as st

from harness import (
    DTYPES,
    FULL,
    REFERENCE,
    Cases,
    Cell,
    Key,
    Slice,
    Tensor,
    Trial,
    at_least,
    checkpoints,
    ordered_code,
    scenario,
    slices,
    slicing,
    strategies,
)

# Either side of each point at which a number's code grows by a byte.
BOUNDARIES = [0, *((1 << (7 * k - 1)) + step for k in range(1, 10) for step in (-1, 0)), 2**63 - 1]
NAMES = [b"", b"weights", b"\0", b"\xff", b"a\0\xff\0b", b"\xff\0\x01"]


def key_cases(_cell: Cell) -> Cases:
    numbers = st.sampled_from(BOUNDARIES) | st.integers(0, 2**63 - 1)
    extents = st.lists(st.tuples(numbers, numbers) | st.just((0, FULL)), min_size=1, max_size=8)
    examples = [
        *((name, ((0, FULL),)) for name in NAMES),
        *((b"t", ((number, 1), (1, number))) for number in BOUNDARIES),
        (b"t", ((0x0102030405060708, 0x010203),) * 8),
    ]
    return Cases(examples, st.tuples(st.binary(max_size=12), extents.map(tuple)), share=25)


@scenario(
    writers=[slicing.encode_keys, slicing.decode_keys],
    cases=key_cases,
    checks=["key", "place in sorted order", "decoded key"],
)
def slice_keys(trial: Trial, keys: list[Key]) -> None:
    """`EncodeTensorNameSlice` gives the bytes of an independent encoder, and decoding undoes it."""
    codes = slicing.encode_keys(trial.writer, keys)
    right = [ordered_code.slice_key(*key) for key in keys]
    trial.wrote([code.hex(" ") for code in codes], [code.hex(" ") for code in right], "key")

    ordered = sorted(keys, key=lambda key: (key[0], len(key[1]), key[1]))
    places = [str(sorted(codes).index(code)) for code in codes]
    trial.wrote(places, [str(ordered.index(key)) for key in keys], "place in sorted order")

    decoded = slicing.decode_keys(trial.reader, right)
    trial.read([repr(key) for key in decoded], [repr(key) for key in keys], "decoded key")


@scenario(writers=[slicing.decode_keys], cases=key_cases, checks=["damaged keys accepted"])
def slice_malformed_keys(trial: Trial, keys: list[Key]) -> None:
    """`DecodeTensorNameSlice` rejects every truncation, a lead other than zero, and rank 0."""
    damaged = []
    for name, extents in keys:
        code = ordered_code.slice_key(name, extents)
        other_lead, no_rank = ordered_code.unsigned(1) + code[1:], ordered_code.slice_key(name, ())
        damaged.append([other_lead, no_rank, *(code[:size] for size in range(len(code)))])
    answers = iter(slicing.decode_keys(trial.reader, list(itertools.chain(*damaged))))
    accepted = [[code.hex() for code in codes if next(answers)] for codes in damaged]
    trial.read([repr(codes) for codes in accepted], ["[]"] * len(keys), "damaged keys accepted")


Sliced = tuple[Tensor, Slice, Slice]
BAD_SPECS = (
    "4",
    "4 -:-",
    "4 4 -",
    "4 2,3",
    "4 5,1",
    "4 1,0",
    "4 -1,2",
    "4 1",
    "4 1,2,3",
    "x -",
    "4 a,b",
)


def sliced_cases(cell: Cell) -> Cases:
    """A tensor and two slices of it."""
    dtype = cell.dtype or "int8"

    def fit(case: Sliced) -> Sliced:
        tensor = at_least(case[0], 2)
        return tensor, slices.clamp(case[1], tensor.shape), slices.clamp(case[2], tensor.shape)

    cube, inner, whole = Tensor.seeded(dtype, [3] * 4 + [2] * 4, 5), ((1, 2),) * 8, ((0, FULL),) * 8
    examples: list[Sliced] = [
        (Tensor.telling(dtype), ((1, 1),), ((0, FULL),)),
        (Tensor.telling(dtype, [7]), ((0, 3),), ((3, 4),)),  # touching
        (Tensor.telling(dtype, [7]), ((5, 2),), ((0, 2),)),  # apart
        (Tensor.telling(dtype, [4, 5]), ((1, 3), (2, 3)), ((0, 3), (1, 3))),
        (Tensor.telling(dtype, [4, 5]), ((0, 3), (1, 3)), ((1, 3), (2, 3))),
        (Tensor.seeded(dtype, [67, 71], 3), ((2, 65), (1, 69)), ((1, 65), (2, 69))),
        (strategies.edge_values(dtype), ((1, 9),), ((0, FULL),)),
        (cube, inner, whole),
        (cube, whole, inner),
        (cube, ((0, 2),) * 8, inner),
        (cube, inner, ((0, 2),) * 8),
    ]
    tensors = strategies.tensors(dtype, strategies.shapes(min_rank=1, min_side=1))
    return Cases(examples, st.tuples(tensors, strategies.slices(), strategies.slices()), fit)


@scenario(writers=[slicing.parse_specs], cases=sliced_cases, checks=["parsed specification"])
def slice_specs(trial: Trial, cases: list[Sliced]) -> None:
    """`ParseShapeAndSlice` reads a specification as it was meant."""
    meant = [(tensor.shape, part, slices.shape_of(tensor.shape, part)) for tensor, part, _ in cases]
    parsed = slicing.parse_specs(
        trial.reader, [slices.spec(shape, part) for shape, part, _ in meant]
    )
    trial.read([*map(repr, parsed)], [*map(repr, meant)], "parsed specification")


@scenario(
    writers=REFERENCE,
    readers=[checkpoints.restore, slicing.parse_specs],
    cases=lambda _: Cases(BAD_SPECS),
    batch_size=1,
    checks=["parsed specification"],
)
def slice_malformed_specs(trial: Trial, specs: list[str]) -> None:
    """Both CPUs refuse to restore by a bad specification."""
    checkpoint = checkpoints.save(trial.writer, "v2", [Tensor.telling("int32", [4])])
    trial.both_refuse(lambda client: checkpoints.restore(client, checkpoint, specs))
    trial.read(
        [*map(repr, slicing.parse_specs(trial.reader, specs))], ["None"], "parsed specification"
    )


@scenario(
    writers=[slicing.copy],
    dtypes=["float16", "int16", "int32", "int64", "string"],
    cases=sliced_cases,
    checks=["destination", "overlap"],
)
def slice_copy(trial: Trial, cases: list[Sliced]) -> None:
    """A copy between two slices fills their overlap, as NumPy would, and touches nothing else."""
    copies, expected, overlaps = [], [], []
    for tensor, source, target in cases:
        values, sentinel = (
            slices.take(tensor, source),
            Tensor.seeded(tensor.dtype, tensor.shape, 99),
        )
        copies.append((tensor.shape, source, values, target, slices.take(sentinel, target)))
        expected.append(slices.take(slices.paste(sentinel, source, values), target))
        overlaps.append(str(slices.overlap(tensor.shape, source, target)))
    copied, reported = slicing.copy(trial.reader, copies)
    trial.read(copied, expected, "destination")
    trial.read([*map(str, reported)], overlaps, "overlap")


@scenario(
    writers=[checkpoints.save],
    readers=[checkpoints.restore],
    dtypes=[dtype for dtype in DTYPES if not dtype.name.startswith("float8")],
    variants=["v1", "v2"],
    cases=sliced_cases,
)
def slice_repartition(trial: Trial, cases: list[Sliced]) -> None:
    """Saved in pieces, cut where the first slice starts, and restored as the second slice."""
    tensors = [tensor for tensor, _, _ in cases]
    partitions = [slices.partition(t.shape, [start for start, _ in cut]) for t, cut, _ in cases]
    checkpoint = checkpoints.save(
        trial.writer, trial.variant, tensors, partitions=partitions, shards=2
    )
    stored = trial.wrote(checkpoint.stored, tensors)
    specs = [slices.spec(tensor.shape, wanted) for tensor, _, wanted in cases]
    expected = [
        slices.take(whole, wanted) for whole, (_, _, wanted) in zip(stored, cases, strict=True)
    ]
    trial.read(checkpoints.restore(trial.reader, checkpoint, specs), expected)
