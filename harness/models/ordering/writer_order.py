"""Settles a graph's byte order, from the evidence or from the user, and reads its Consts in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.errors import BadInputError
from harness.judging.distortions import DISTORTIONS
from harness.models.auditing.loaders import Rules
from harness.models.ordering.evidence import Clue, clues_in
from harness.models.reading.stored import Misstored, Stored
from harness.values.tensor import Tensor

LITTLE, BIG, BIG_RAW = ORDERS = ("little", "big", "big-raw")
ORDERS_HELP = (
    "little: all is little-endian, as amd64 and mended builds write it; "
    "big: saved by stock TensorFlow on s390x, which swaps only some Consts; "
    "big-raw: all is big-endian, as SerializeToString leaves it there"
)
_RAW = Misstored("unswapped", None, "The graph was serialized on s390x with no swap")
_HEADER = "its checkpoint's header says {}-endian"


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
    clues = list(clues_in(consts))
    if named:
        read = [_as_written(stored, kind, named, rules) for stored in consts]
        if against := _contradiction(clues, dict(zip(consts, read, strict=True))):
            raise BadInputError(
                f"--writer-order {named} would give wrong values: {against.text}. {ORDERS_HELP}."
            )
        return read, WriterOrder(named, "you named it")
    if not any(map(_depends_on_order, consts)):
        return [*consts], WriterOrder(LITTLE, "no Const depends on it")
    header = [_HEADER.format(BIG if is_header_big else LITTLE)] * (is_header_big is not None)
    big = header * bool(is_header_big) + [clue.text for clue in clues if clue.is_big]
    little = header * (not is_header_big) + [clue.text for clue in clues if not clue.is_big]
    if big:
        but = f", though {little[0]}" if little else ""
        raise BadInputError(
            f"the model seems to come from a big-endian machine: {'; '.join(big[:2])}{but}. "
            f"Name its order with --writer-order. {ORDERS_HELP}."
        )
    assumed = "assumed, since nothing in the model shows it; if not, give --writer-order"
    return [*consts], WriterOrder(LITTLE, little[0] if little else assumed)


def _depends_on_order(stored: Stored) -> bool:
    return stored.encoding == "tensor_content" and bool(stored.dtype and stored.dtype.swappable)


def _as_written(stored: Stored, kind: str, order: str, rules: Rules) -> Stored:
    if order == LITTLE or not _depends_on_order(stored):
        return stored
    misstored = _RAW if order == BIG_RAW else rules.misstored(kind, stored)
    as_stored = stored.pieces
    if misstored is None or as_stored is None:
        return stored

    def pieces() -> Iterator[Tensor]:
        # Whatever a writer does wrong only moves bytes, and doing it twice undoes it.
        return map(DISTORTIONS[misstored.distortion], as_stored())

    return replace(stored, pieces=pieces, misstored=misstored)


def _contradiction(clues: Sequence[Clue], read: dict[Stored, Stored]) -> Clue | None:
    """One odd shape proves nothing if others in the same placement agree."""
    agreed = {c.stored.placement for c in clues if c.is_big == bool(read[c.stored].misstored)}
    return next((clue for clue in clues if clue.stored.placement not in agreed), None)
