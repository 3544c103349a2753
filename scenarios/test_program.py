"""A program with state gives the same results on both CPUs, and after it moves between them.

The night has a cell for every op that a state has a step for. `quick` has a few of each area.
"""

from harness.kinds.programs import programs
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

program_variables = programs(
    Variables,
    ReferenceVariables,
    Optimisers,
    ReferenceOptimisers,
    name="program_variables",
    quick="ResourceCountUpTo ResourceGather ResourceApplyAdam ResourceSparseApplyAdagrad",
)
program_tables = programs(
    MutableTable,
    StaticTable,
    ReferenceMutableTable,
    ReferenceStaticTable,
    name="program_tables",
    quick="InitializeTableFromTextFileV2 LookupTableExportV2",
)
program_variants = programs(
    TensorList,
    TensorArray,
    TensorMap,
    Encodings,
    SerializedVariant,
    SparseMatrix,
    name="program_variants",
    quick="TensorListPushBack OptionalGetValue UncompressElement",
)
program_control_flow = programs(Value, name="program_control_flow", quick="Case If While")
program_random = programs(Generator, name="program_random", quick="RngReadAndSkip")
program_data = programs(
    Pipeline,
    DatasetFiles,
    name="program_data",
    quick="CacheDatasetV2 ShuffleDatasetV3",
)
program_queues = programs(Queue, ReferenceQueue, Containers, name="program_queues")
program_summaries = programs(Summaries, name="program_summaries")
program_tflite = programs(
    LiteChain,
    LiteCase,
    name="program_tflite",
    quick="""ASSIGN_VARIABLE BIDIRECTIONAL_SEQUENCE_RNN HASHTABLE_FIND STABLEHLO_GATHER
        UNIDIRECTIONAL_SEQUENCE_LSTM WHILE""",
)
