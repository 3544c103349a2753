"""Every kind of state, for a scenario to choose from."""

from harness.programs.containers import Containers, Queue, ReferenceQueue, Summaries
from harness.programs.control_flow import Value
from harness.programs.dataset_files import DatasetFiles
from harness.programs.datasets import Pipeline
from harness.programs.encodings import Encodings, SerializedVariant, SparseMatrix
from harness.programs.lists import TensorArray, TensorList, TensorMap
from harness.programs.lite_steps import LiteCase, LiteChain
from harness.programs.random_state import Generator
from harness.programs.tables import (
    MutableTable,
    ReferenceMutableTable,
    ReferenceStaticTable,
    StaticTable,
)
from harness.programs.variables import (
    Optimisers,
    ReferenceOptimisers,
    ReferenceVariables,
    Variables,
)

__all__ = [
    "Containers",
    "DatasetFiles",
    "Encodings",
    "Generator",
    "LiteCase",
    "LiteChain",
    "MutableTable",
    "Optimisers",
    "Pipeline",
    "Queue",
    "ReferenceMutableTable",
    "ReferenceOptimisers",
    "ReferenceQueue",
    "ReferenceStaticTable",
    "ReferenceVariables",
    "SerializedVariant",
    "SparseMatrix",
    "StaticTable",
    "Summaries",
    "TensorArray",
    "TensorList",
    "TensorMap",
    "Value",
    "Variables",
]
