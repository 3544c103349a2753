"""A model's files in a worker, and the tensors that the worker holds from running them."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.engine.client import Client, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.formats.schema import Proto
from harness.formats.tensor_protos import dtype_numbered
from harness.models.reading.locating import Checkpoint
from harness.models.reading.stored import elements_in_a_piece
from harness.protocol import messages
from harness.protocol.connection import Connection
from harness.protocol.wire import all_to_wire, from_wire
from harness.values.dtypes import DType
from harness.values.tensor import Tensor

_UPLOAD_BYTES = 8 << 20
_VARIABLES = "variables/variables"


@dataclass(frozen=True)
class SessionRun:
    """One `Session::Run`."""

    feeds: Mapping[str, Tensor] = field(default_factory=dict)
    fetches: Sequence[str] = ()
    targets: Sequence[str] = ()


@dataclass(frozen=True)
class Held:
    dtype: DType
    shape: tuple[int, ...]


class StagedModel:
    def __init__(self, pool: WorkerPool, endpoint: str) -> None:
        self.client = Client(pool, endpoint)
        self._pool = pool
        self._files: dict[str, Path] = {}
        self._sent: set[str] = set()
        self._worker: Connection | None = None
        self._held: list[Held] = []

    def add_files(self, files: Mapping[str, Path]) -> None:
        """They are sent on first need, and again to the next worker after a crash."""
        self._files |= files

    def copy_in(self, pool: WorkerPool, endpoint: str) -> "StagedModel":
        copy = StagedModel(pool, endpoint)
        copy.add_files(self._files)
        return copy

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        # Under plain names, since TensorFlow takes a prefix as a pattern.
        start = len(checkpoint.prefix.name)
        self.add_files({_VARIABLES + file.name[start:]: file for file in checkpoint.files})

    def send_files(self) -> None:
        """Those that the worker lacks. It gets copies, so it can never change the user's own."""
        if (worker := self._pool.connection(self.client.endpoint)) is not self._worker:
            self._worker, self._sent = worker, set()
            self.client.ask(messages.ClearStaged())  # Those of any model before this one.
        for name in self._files.keys() - self._sent:
            with self._files[name].open("rb") as file:
                self._send(name, iter(lambda: file.read(_UPLOAD_BYTES), b""))
            self._sent.add(name)

    def run(
        self, proto: Proto, steps: Sequence[SessionRun], use_grappler: bool = False
    ) -> list[Held]:
        """Load a SavedModel or a GraphDef beside the staged files, and run the steps."""
        self.send_files()
        kind, data = proto.DESCRIPTOR.name, proto.SerializeToString()
        chunks = (data[at : at + _UPLOAD_BYTES] for at in range(0, len(data), _UPLOAD_BYTES))
        self._send("saved_model.pb" if kind == "SavedModel" else "graph.pb", chunks)
        wired = [
            messages.WireRun(
                feeds=all_to_wire(step.feeds), fetches=step.fetches, targets=step.targets
            )
            for step in steps
        ]
        return self.hold(messages.RunStaged(kind, wired, use_grappler))

    def hold(self, request: messages.Request[messages.HeldTensors]) -> list[Held]:
        self.send_files()
        self._held = []
        described = self.client.ask(request).held
        self._held = [Held(dtype_numbered(d["dtype"]), tuple(d["shape"])) for d in described]
        return self._held

    def holds(self, held: list[Held]) -> bool:
        return held is self._held

    def pieces(self, position: int) -> Iterator[Tensor]:
        held = self._held[position]
        size, step = math.prod(held.shape), elements_in_a_piece(held.dtype)
        for start in range(0, size, step):
            piece = position, start, min(step, size - start)
            yield from_wire(self.client.ask(messages.TakeHeld([piece])).tensors[0])

    def whole(self, position: int) -> Tensor:
        held, pieces = self._held[position], list(self.pieces(position))
        strings = tuple(text for piece in pieces for text in piece.strings)
        return Tensor(held.dtype, held.shape, b"".join(piece.data for piece in pieces), strings)

    def _send(self, name: str, chunks: Iterator[bytes]) -> None:
        for count, chunk in enumerate(itertools.chain([next(chunks, b"")], chunks)):
            self.client.ask(messages.StageFile(os.fsencode(name), chunk, append=count > 0))


def staged_prefix(checkpoint: Checkpoint) -> str:
    return f"./{_VARIABLES}*" if checkpoint.version == "v1" else f"./{_VARIABLES}"


def brief_error(error: TensorFlowError) -> str:
    """TensorFlow's message, without the Python stack that it comes in."""
    lines = [line.strip() for line in error.anomaly.text.splitlines() if line.strip()]
    if lines and lines[0].endswith("Graph execution error:"):
        stop = next((n for n, line in enumerate(lines) if line.startswith("Original stack")), None)
        lines = [line for line in lines[1:stop] if not line.startswith(("File ", "Detected at"))]
    return " ".join(lines)[:400]
