"""The ways into each kind of file, each as the scenario that tests it, so the ledger can answer."""

import fnmatch
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.judging.ledger import Ledger, Prediction
from harness.models.reading.stored import Stored
from harness.values.cells import Cell, Side


@dataclass(frozen=True)
class Loader:
    name: str
    subject: str
    scenario: str
    variant: str | None = None
    is_usual: bool = True
    """What only an unusual way of loading gets wrong earns a caution, not `at_risk`."""
    placements: tuple[str, ...] = ("function", "top_level")
    """Where its scenario puts a Const."""


LOAD_SAVED_MODEL = Loader("LoadSavedModel", "cc", "const_saved_model")
PYTHON_LOAD = Loader("tf.saved_model.load", "py", "const_saved_model")
READ_META_GRAPH = Loader("read_meta_graph_file", "py", "proto_meta_graph", "binary")
SESSION = Loader("Session::Create", "cc", "const_frozen_graph")
READ_TFLITE = Loader("flatbuffer_utils.read_model", "py", "tflite_buffers")
RESTORE = "RestoreV2"
LOADERS = {
    "SavedModel": (
        LOAD_SAVED_MODEL,
        PYTHON_LOAD,
        Loader("SavedModelV2Bundle::Load", "cc", "const_loaders", "v2_bundle"),
        Loader("SavedModelLoader.load_graph", "py", "const_loaders", "load_graph"),
        Loader(
            "a second load_graph on one loader",
            "py",
            "const_loaders",
            "load_graph_twice",
            False,
            ("function",),
        ),
    ),
    "MetaGraphDef": (
        READ_META_GRAPH,
        replace(SESSION, name="Session::Create on its graph_def", is_usual=False),
    ),
    "GraphDef": (SESSION,),
    "v1": (Loader(RESTORE, "cc", "checkpoint_tensors", "v1"),),
    "v2": (Loader(RESTORE, "cc", "checkpoint_tensors", "v2"),),
    "tflite": (READ_TFLITE,),
}


class Rules:
    def __init__(self, ledger: Ledger, version: Callable[[str], str]) -> None:
        self.ledger = ledger
        self._for_cell = functools.cache(lambda cell: self._faults(cell, version))

    def faults(self, loader: Loader, stored: Stored, cpu: str = "s390x") -> list[Prediction]:
        """What the ledger says of this loader reading such a tensor, written on amd64."""
        # One scenario has every encoding and placement, and stands in where another has no cell.
        has_a_cell = stored.encoding == "tensor_content" and stored.placement in loader.placements
        tested = loader if has_a_cell or stored.kind != "const" else LOAD_SAVED_MODEL
        cell = Cell(
            scenario=tested.scenario,
            variant=tested.variant,
            dtype=stored.dtype_name,
            encoding=stored.encoding,
            placement=stored.placement,
            writer="full-amd64",
            reader=f"{loader.subject}-{cpu}",
        )
        return self._for_cell(cell)

    def _faults(self, cell: Cell, version: Callable[[str], str]) -> list[Prediction]:
        return [
            prediction
            for prediction in self.ledger.predictions_for(cell, version)
            if prediction.side is Side.READER and not prediction.is_limit
            if prediction.anomaly_kind or fnmatch.fnmatchcase("loaded value", prediction.what)
        ]
