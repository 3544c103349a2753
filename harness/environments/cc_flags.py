"""How each file of the `cc` subject is compiled. Sources are named as in `cc_sources.toml`."""

import re

# NDEBUG chooses a branch in the Const swap, and releases have it. The mobile flag leaves out
# Grappler, and the flag after it keeps every dtype.
FLAGS = """
    -std=c++17 -O1 -DNDEBUG -DIS_MOBILE_PLATFORM -DSUPPORT_SELECTIVE_REGISTRATION
    -DEIGEN_USE_THREADS -DEIGEN_MAX_ALIGN_BYTES=64 -DTF_USE_SNAPPY
    -ffunction-sections -fdata-sections -fno-pic
""".split()
# The precompiled headers differ from these flags in the level alone.
UNOPTIMISED = ["-O0", "-Xclang", "-fno-validate-pch"]
# Optimising these would take longer than all their running. None of them swaps or stores bytes.
SELDOM_RUN = re.compile(
    r"""
    re2/ | abseil/absl/(debugging|log|time/internal)/
    | generated/.*/(bfc_memory_map|cluster|coordination_config|cost_graph|data_service|dataset\w*
        |debug|hlo|histogram|log_memory|model|step_stats|xla_data)\.pb
    | tensorflow/compiler/xla/(client|hlo|service)/
    | tensorflow/core/ops/
    | tensorflow/core/.*(collective|costmodel|buf_rendezvous|scoped_allocator|lower_(case|if|while)
        |run_handler|step_stats|dataset|gradients|single_threaded_executor|cross_host|dump)
    | tensorflow/core/kernels/(cwise_op_add_1|fill_functor|resource_variable_ops|variable_ops)
    """,
    re.VERBOSE,
)
WITHOUT_GATHER_AND_SCATTER = "tensorflow/core/kernels/resource_variable_ops.cc"

RUNTIME_HEADER = "worker/shims/precompiled.h"
LIBRARY_HEADER = "worker/shims/precompiled_libraries.h"
HEADERS = (RUNTIME_HEADER, LIBRARY_HEADER)
_PRECOMPILING = ["-xc++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
_ON_THE_RUNTIME = re.compile(r"worker/|tensorflow/(c|cc|compiler|core|tools)/")


def flags_for(source: str, has_prelude: bool) -> list[str]:
    """A prelude picks a model's kernels from a file, and those are not worth optimising either."""
    if source in HEADERS:
        return [*FLAGS, *_PRECOMPILING]
    level = UNOPTIMISED if has_prelude or SELDOM_RUN.match(source) else []
    selective = ["-DSELECTIVE_REGISTRATION"] if _is_selective(source, has_prelude) else []
    return [*FLAGS, *level, *selective]


def header_for(source: str, has_prelude: bool = False) -> str:
    """The precompiled header that the source begins with."""
    on_runtime = _ON_THE_RUNTIME.match(source) and not _is_selective(source, has_prelude)
    return RUNTIME_HEADER if on_runtime else LIBRARY_HEADER


def _is_selective(source: str, has_prelude: bool) -> bool:
    return source == WITHOUT_GATHER_AND_SCATTER and not has_prelude
