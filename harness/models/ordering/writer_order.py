"""Settles a graph's byte order, from the evidence or from the user, and reads its Consts in it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.errors import BadInputError
from harness.judging.distortions import DISTORTIONS
from harness.models.auditing.rules import Rules
from harness.models.ordering.evidence import CONVINCING, OVERWHELMING, Clue, clues_in
from harness.models.reading.stored import Misstored, Stored
from harness.values.tensor import Tensor

LITTLE, BIG, BIG_RAW = ORDERS = ("little", "big", "big-raw")
_MEANINGS = {
    LITTLE: "all is little-endian, as amd64 and IBM's builds write it, whatever the header says",
    BIG: "saved by stock TensorFlow on s390x, which swaps only some Consts",
    BIG_RAW: "all is big-endian, as SerializeToString leaves it there",
}
ORDERS_HELP = "; ".join(f"{order}: {meaning}" for order, meaning in _MEANINGS.items())
_RAW = Misstored("unswapped", None, "The graph was serialized on s390x with no swap")
_HEADER = "its checkpoint's header says {}-endian"
_PLACEMENTS = {
    "top_level": "the Consts at top level",
    "function": "the Consts in functions",
    "attribute": "the tensors in attributes",
}


@dataclass(frozen=True)
class WriterOrder:
    name: str
    basis: str
    """How that is known, or that it is assumed."""

    @property
    def is_big(self) -> bool:
        return self.name != LITTLE


def order_of_checkpoint(is_big: bool | None) -> WriterOrder:
    """For a model with no graph. Only a V2 checkpoint has a header."""
    if is_big is None:
        return WriterOrder(LITTLE, "the format is the same on every CPU")
    name = BIG if is_big else LITTLE
    return WriterOrder(name, _HEADER.format(name))


def in_writer_order(
    consts: Sequence[Stored], kind: str, is_header_big: bool | None, named: str | None, rules: Rules
) -> tuple[list[Stored], WriterOrder]:
    """The Consts with the values that their writer meant."""
    raw = [*filter(_depends_on_order, consts)]
    clues = list(clues_in(raw))

    def against(order: str) -> list[Clue]:
        return _against(clues, lambda stored: _is_reversed(_misstored(stored, kind, order, rules)))

    def advice() -> str:
        fitting = [order for order in ORDERS if not against(order)]
        if not fitting:
            return "No writer stores Consts so. Save the model again, with typed fields or on amd64"
        if len(fitting) == len(ORDERS):
            return f"The values do not show which: name it with --writer-order. {ORDERS_HELP}"
        choices = "; or ".join(f"--writer-order {order} ({_MEANINGS[order]})" for order in fitting)
        return f"The values fit {choices}"

    if named:
        if found := against(named):
            raise BadInputError(
                f"--writer-order {named} would give wrong values: {_quoted(found)}. {advice()}."
            )
        read = [_as_written(stored, _misstored(stored, kind, named, rules)) for stored in consts]
        return read, WriterOrder(named, "you named it")
    if not raw:
        return [*consts], WriterOrder(LITTLE, "no Const depends on it")
    big = against(LITTLE) or [clue for clue in clues if clue.kind == "shape" and clue.weight > 0]
    if big or is_header_big:
        header = [_HEADER.format(BIG)] if is_header_big else []
        little = _against(clues, lambda _stored: True)
        little = little or [clue for clue in clues if clue.kind == "shape" and clue.weight < 0]
        but = f", though {little[0].text}" if little else ""
        raise BadInputError(
            "the model seems to come from a big-endian machine: "
            f"{'; '.join([*header, *(clue.text for clue in big[:2])])}{but}. {advice()}."
        )
    return [*consts], WriterOrder(LITTLE, _basis(raw, clues, is_header_big is not None))


def require_little_endian(buffers: Sequence[Stored]) -> None:
    """A converter on s390x leaves a model in that CPU's order, and it may have been saved so."""
    if found := _against(list(clues_in(buffers)), lambda _stored: False):
        raise BadInputError(
            f"a .tflite file is little-endian by its format, but {_quoted(found)}. Convert the "
            "model on amd64, or write it with `flatbuffer_utils.write_model`."
        )


def _against(clues: Sequence[Clue], is_reversed: Callable[[Stored], bool]) -> list[Clue]:
    """The clues that refute an order, the strongest first.

    Each placement is weighed by itself, since writers treat them differently. One odd tensor proves
    nothing if others in its placement disagree, unless it has many floats.
    """

    def doubt(clue: Clue) -> float:
        return -clue.weight if is_reversed(clue.stored) else clue.weight

    totals: dict[str | None, float] = {}
    for clue in clues:
        totals[clue.stored.placement] = totals.get(clue.stored.placement, 0) + doubt(clue)
    found = (
        clue
        for clue in clues
        if doubt(clue) >= OVERWHELMING
        or (doubt(clue) > 0 and totals[clue.stored.placement] >= CONVINCING)
    )
    return sorted(found, key=doubt, reverse=True)


def _quoted(clues: Iterable[Clue]) -> str:
    return "; ".join({clue.stored.placement: clue.text for clue in reversed([*clues])}.values())


def _basis(raw: Sequence[Stored], clues: Sequence[Clue], has_little_header: bool) -> str:
    if has_little_header:
        return _HEADER.format(LITTLE)
    # Small integers can refute an order, but are too common in either to vouch for one.
    shown = _against([clue for clue in clues if clue.kind != "integers"], lambda _stored: True)
    silent = {stored.placement for stored in raw} - {clue.stored.placement for clue in shown}
    if not shown:
        return "assumed, since nothing in the model shows it; if not, give --writer-order"
    assumed = " and ".join(words for name, words in _PLACEMENTS.items() if name in silent)
    return f"{shown[0].text}; assumed for {assumed}" if assumed else shown[0].text


def _depends_on_order(stored: Stored) -> bool:
    return stored.encoding == "tensor_content" and bool(stored.dtype and stored.dtype.swappable)


def _misstored(stored: Stored, kind: str, order: str, rules: Rules) -> Misstored | None:
    if order == LITTLE or not _depends_on_order(stored):
        return None
    return _RAW if order == BIG_RAW else rules.misstored(kind, stored)


def _is_reversed(misstored: Misstored | None) -> bool:
    return misstored is not None and misstored.distortion == _RAW.distortion


def _as_written(stored: Stored, misstored: Misstored | None) -> Stored:
    as_stored = stored.pieces
    if misstored is None or as_stored is None:
        return stored

    def pieces() -> Iterator[Tensor]:
        # Whatever a writer does wrong only moves bytes, and doing it twice undoes it.
        return map(DISTORTIONS[misstored.distortion], as_stored())

    return replace(stored, pieces=pieces, misstored=misstored)
