"""A program with state gives the same results on both CPUs, and after it moves between them.

The night has a cell for every op that a state has a step for. `quick` has a few of each area.
"""

from harness import programs_on, states

program_variables = programs_on(
    states.Variables,
    states.ReferenceVariables,
    states.Optimisers,
    states.ReferenceOptimisers,
    name="program_variables",
    quick="ResourceCountUpTo ResourceGather ResourceApplyAdam ResourceSparseApplyAdagrad",
)
program_tables = programs_on(
    states.MutableTable,
    states.StaticTable,
    states.ReferenceMutableTable,
    states.ReferenceStaticTable,
    name="program_tables",
    quick="InitializeTableFromTextFileV2 LookupTableExportV2",
)
program_variants = programs_on(
    states.TensorList,
    states.TensorArray,
    states.TensorMap,
    states.Encodings,
    states.SerializedVariant,
    states.SparseMatrix,
    name="program_variants",
    quick="TensorListPushBack OptionalGetValue UncompressElement",
)
program_control_flow = programs_on(states.Value, name="program_control_flow", quick="Case If While")
program_random = programs_on(states.Generator, name="program_random", quick="RngReadAndSkip")
program_data = programs_on(
    states.Pipeline,
    states.DatasetFiles,
    name="program_data",
    quick="CacheDatasetV2 ShuffleDatasetV3",
)
program_queues = programs_on(
    states.Queue, states.ReferenceQueue, states.Containers, name="program_queues"
)
program_summaries = programs_on(states.Summaries, name="program_summaries")
program_tflite = programs_on(
    states.LiteChain,
    states.LiteCase,
    name="program_tflite",
    quick="""ASSIGN_VARIABLE BIDIRECTIONAL_SEQUENCE_RNN HASHTABLE_FIND STABLEHLO_GATHER
        UNIDIRECTIONAL_SEQUENCE_LSTM WHILE""",
)
