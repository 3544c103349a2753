"""The public names, which are imported from `harness` itself."""

from harness import strategies
from harness.engine.client import Client, TensorFlowError
from harness.engine.needs import serves
from harness.engine.scenario import Cases
from harness.engine.trial import (
    CALLERS_VALUE,
    REFUSED,
    SECOND_INTERPRETERS_VALUE,
    Trial,
    kind_of_answer,
)
from harness.formats import ordered_code
from harness.formats.const_graphs import const_node
from harness.formats.literals import XLA_DTYPES, literal_proto, tensor_in_literal
from harness.formats.op_graphs import OpGraph, text
from harness.formats.records import record_file
from harness.formats.tensor_protos import tensor_fields, tensor_in
from harness.formats.tflite import TFLITE_DTYPES
from harness.judging.distortions import equal_values_merged, unswapped
from harness.judging.refusals import BAD_DATA, NOT_FOUND, UNIMPLEMENTED
from harness.kinds.programs import programs_on
from harness.kinds.round_trips import scenario, tensor_cases
from harness.kinds.sweeps import sweep
from harness.kinds.upstream_tests import upstream_tests
from harness.operations import (
    byte_ops,
    checkpoints,
    compression,
    graphs,
    kernels,
    proto_files,
    saved_models,
    serving,
    slicing,
    snapshots,
    tflite,
    xla,
)
from harness.operations.slicing import Key
from harness.programs import states
from harness.subjects.full import REFERENCE
from harness.values import slices
from harness.values.calls import Call
from harness.values.cells import ENCODINGS, PLACEMENTS, Cell, cpu_of, subject_of
from harness.values.dtypes import (
    DTYPES,
    LATER_DTYPES,
    NIBBLES,
    SWAPPABLE,
    DType,
    as_dtype,
    dtypes_named,
)
from harness.values.encodings import at_least, without_nans
from harness.values.endpoints import Endpoint
from harness.values.slices import FULL, Slice
from harness.values.tensor import Tensor

__all__ = [
    "BAD_DATA",
    "CALLERS_VALUE",
    "DTYPES",
    "ENCODINGS",
    "FULL",
    "LATER_DTYPES",
    "NIBBLES",
    "NOT_FOUND",
    "PLACEMENTS",
    "REFERENCE",
    "REFUSED",
    "SECOND_INTERPRETERS_VALUE",
    "SWAPPABLE",
    "TFLITE_DTYPES",
    "UNIMPLEMENTED",
    "XLA_DTYPES",
    "Call",
    "Cases",
    "Cell",
    "Client",
    "DType",
    "Endpoint",
    "Key",
    "OpGraph",
    "Slice",
    "Tensor",
    "TensorFlowError",
    "Trial",
    "as_dtype",
    "at_least",
    "byte_ops",
    "checkpoints",
    "compression",
    "const_node",
    "cpu_of",
    "dtypes_named",
    "equal_values_merged",
    "graphs",
    "kernels",
    "kind_of_answer",
    "literal_proto",
    "ordered_code",
    "programs_on",
    "proto_files",
    "record_file",
    "saved_models",
    "scenario",
    "serves",
    "serving",
    "slices",
    "slicing",
    "snapshots",
    "states",
    "strategies",
    "subject_of",
    "sweep",
    "tensor_cases",
    "tensor_fields",
    "tensor_in",
    "tensor_in_literal",
    "text",
    "tflite",
    "unswapped",
    "upstream_tests",
    "without_nans",
    "xla",
]
