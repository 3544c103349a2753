"""A checkpoint's tensors, through TensorFlow's own reader, a few at a time."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.engine.client import TensorFlowError
from harness.errors import BadInputError
from harness.formats.checkpoints import is_big_endian
from harness.formats.op_graphs import OpGraph, text, texts
from harness.formats.schema import MalformedError
from harness.models.reading.locating import Checkpoint
from harness.models.reading.staged import Held, SessionRun, StagedModel, brief_error, staged_prefix
from harness.models.reading.stored import Stored, batches, dtype_name
from harness.protocol import messages
from harness.values.dtypes import BY_ENUM, as_dtype
from harness.values.tensor import Tensor

WHERE = "checkpoint"
BATCH_BYTES = 32 << 20


def restore(staged: StagedModel, checkpoint: Checkpoint, batch: Sequence[Stored]) -> list[Held]:
    """`RestoreV2` reads V1 files too, and puts slices together."""
    graph, names = OpGraph(), [stored.name for stored in batch]
    node = graph.op(
        "RestoreV2",
        text(staged_prefix(checkpoint)),
        texts(names),
        texts([""] * len(names)),
        dtypes=[as_dtype(stored.dtype_name) for stored in batch],
    )
    fetches = [f"{node}:{index}" for index in range(len(names))]
    proto = staged.client.schema.new("GraphDef", **graph.fields)
    return staged.run(proto, [SessionRun(graph.feeds, fetches)])


class Variables:
    """Reading the tensors in order restores each batch once."""

    def __init__(self, staged: StagedModel, checkpoint: Checkpoint) -> None:
        self._kept = staged
        self._checkpoint = checkpoint
        staged.add_checkpoint(checkpoint)
        staged.send_files()
        try:
            entries = staged.client.ask(messages.ListCheckpoint(staged_prefix(checkpoint)))
            index = checkpoint.files[0].read_bytes() if checkpoint.version == "v2" else None
            self.is_big = None if index is None else is_big_endian(staged.client.schema, index)
        except (TensorFlowError, MalformedError) as error:
            raise self._damaged(error) from error
        self.tensors = [self._stored(*entry) for entry in entries.variables]
        if self.is_big:
            self._set_aside_refused()
        readable = [stored for stored in self.tensors if stored.pieces]
        self._places = {
            stored.name: (batch, position)
            for batch in batches(readable, BATCH_BYTES)
            for position, stored in enumerate(batch)
        }
        self._restored: tuple[list[Stored], list[Held]] = ([], [])

    def _stored(self, name: str, dtype: int, shape: Sequence[int]) -> Stored:
        named, is_known = dtype_name(self._kept.client.schema, dtype), dtype in BY_ENUM
        return Stored(
            kind="variable",
            where=WHERE,
            name=name,
            dtype_name=named,
            shape=tuple(shape),
            pieces=functools.partial(self._pieces, name) if is_known else None,
            unknown=None if is_known else f"no scenario covers the dtype {named}",
        )

    def _set_aside_refused(self) -> None:
        """TensorFlow swaps only the dtypes that it lists, so one tensor of each tells."""
        largest_first = sorted(self.tensors, key=lambda stored: -stored.size)
        for dtype, sample in {s.dtype_name: s for s in largest_first if s.pieces}.items():
            try:
                restore(self._kept, self._checkpoint, [sample])
            except TensorFlowError as error:
                if "Byte-swapping" not in (said := brief_error(error)):
                    raise self._damaged(error) from error
                self.tensors = [
                    replace(s, pieces=None, refusal=said) if s.dtype_name == dtype else s
                    for s in self.tensors
                ]

    def _pieces(self, name: str) -> Iterator[Tensor]:
        batch, position = self._places[name]
        if self._restored[0] is not batch or not self._kept.holds(self._restored[1]):
            try:
                self._restored = batch, restore(self._kept, self._checkpoint, batch)
            except TensorFlowError as error:
                raise self._damaged(error) from error
        yield from self._kept.pieces(position)

    def _damaged(self, error: TensorFlowError | MalformedError) -> BadInputError:
        prefix = self._checkpoint.prefix
        said = brief_error(error) if isinstance(error, TensorFlowError) else str(error)
        said = said.replace(staged_prefix(self._checkpoint), str(prefix))
        return BadInputError(f"the checkpoint {prefix} is truncated or damaged: {said}")
