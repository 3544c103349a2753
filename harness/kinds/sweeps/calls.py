"""The calls that a sweep makes of one op: those of the wheel's catalogue, and variations."""

import functools
import io
from collections.abc import Collection, Sequence
from pathlib import Path

from hypothesis import strategies as st

from harness.engine.scenario import Cases
from harness.protocol.frames import read_frame
from harness.protocol.wire import from_wire
from harness.values.calls import Call
from harness.values.cases import Case
from harness.values.tensor import Tensor


@functools.lru_cache(maxsize=4096)
def catalogued(file: Path) -> tuple[list[Call], str]:
    """The calls in an op's file of a catalogue, and what to say if there are none."""
    op = file.name
    if not file.is_file():
        return [], "The wheel offers no such op"
    _, entry = read_frame(io.BytesIO(file.read_bytes()).read)
    calls = [
        Call(op, c["settings"], (*map(from_wire, c["inputs"]),), (*c["free"],), (*c["dtypes"],))
        for c in entry["calls"]
    ]
    return calls, f"Not swept: {entry['obstacle']}"


def variations(calls: Sequence[Call], always_fed: Collection[str]) -> Cases:
    """With other values, and with each input fed or constant."""

    def with_constants(call: Call, chosen: Sequence[bool]) -> Call:
        inputs = enumerate(zip(call.inputs, chosen, strict=False))
        return call.with_constants(
            {at for at, (each, is_one) in inputs if is_one and each.dtype.name not in always_fed}
        )

    def variant(call: Call, seed: int, constant: Sequence[bool]) -> Call:
        return with_constants(call.varied(seed), constant)

    most = max(len(call.inputs) for call in calls)
    examples = [calls[0], variant(calls[0], 0, [True] * most)]
    for number, call in enumerate(calls):
        examples.append(variant(call, number, []))
        fixed = [at not in call.free for at in range(len(call.inputs))]
        if any(fixed) and call.free:
            examples.append(with_constants(call, fixed))
    flags = st.lists(st.booleans(), min_size=most, max_size=most)
    drawn = st.builds(variant, st.sampled_from(calls), st.integers(0, 2**32), flags)
    return Cases([call.as_case() for call in examples], drawn.map(Call.as_case))


def is_valid_beside(case: Case, original: Case) -> bool:
    """Nothing says which smaller calls are valid, so only free inputs may be made simpler."""
    call = Call.of(original)

    def may_replace(at: int, new: Tensor) -> bool:
        old = call.inputs[at]
        keeps_domain = old.dtype.kind != "float" or set(new.elements) <= set(old.elements)
        keeps_shape = new.shape == old.shape or len(call.inputs) == 1
        return new == old or (at in call.free and keeps_domain and keeps_shape)

    return all(may_replace(*each) for each in enumerate(Call.of(case).inputs))
