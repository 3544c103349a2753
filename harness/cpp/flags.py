"""How each file is compiled. Files are named as in `sources.py`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.cpp.objects import Header, Options
from harness.cpp.sources import GENERATED, LIBRARIES, WORKER, worker_files
from harness.values.architectures import AMD64, Architecture

# NDEBUG chooses a branch in the Const swap, and releases have it.
_COMMON = ("-DNDEBUG", "-ffunction-sections", "-fdata-sections", "-fno-pic")
# Clang 16 crashes on the calls that protobuf 36 forces inline.
CPP = ("-std=c++17", *_COMMON, "-DPROTOBUF_NO_INLINE_CALL")
# The mobile flag leaves out Grappler, and the flag after it keeps every dtype.
_TENSORFLOW = (
    *CPP,
    *("-DIS_MOBILE_PLATFORM", "-DSUPPORT_SELECTIVE_REGISTRATION", "-DTF_USE_SNAPPY"),
    *("-DEIGEN_USE_THREADS", "-DEIGEN_MAX_ALIGN_BYTES=64"),
)
# What the emulator gains comes from inlining the smallest functions, which is half the compiling.
_LIGHTLY_OPTIMISED = ("-O1", "-mllvm", "-inline-threshold=25", "-mllvm", "-enable-misched=false")
# Optimising takes three times as long, so it is kept for the code that swaps or stores bytes.
_OPTIMISED = re.compile(
    r"""(?!generated/|libraries/).*/(
        byte_swap\w* | tensor_bundle | saved_model/(bundle_v2|loader|reader) | tensor | \w*slice\w*
        | ordered_code | coding | decode_raw_op | parse_tensor_op | fingerprint_op | wire
    )\.cc""",
    re.VERBOSE,
)
# Where a profile of the main job shows most of the emulator's time.
_OPTIMISED_IF_EMULATED = re.compile(
    r""".*/(
        framework/(
            attr_value_util | device | device_base | function | graph_to_functiondef
            | kernel_def_util | memory_types | node_def_builder | node_def_util | op
            | op_def_builder | op_def_util | op_kernel | op_segment | resource_mgr
            | tensor_shape | types
        )
        | (attr_value|config|function|graph|meta_graph|node_def|tensor|tensor_shape|versions)\.pb
        | graph/(
            algorithm | control_flow | edgeset | graph | graph_partition | node_builder
            | optimizer_cse | subgraph | tensor_id
        )
        | common_runtime/(
            colocation_graph | constant_folding | device_set | direct_session | dynamic_device_mgr
            | executor | function | function_utils | graph_constructor | graph_execution_state
            | graph_runner | graph_view | immutable_executor_state | memory_types
            | optimization_registry | partitioning_utils | placer | process_function_library_runtime
            | simple_propagator_state | threadpool_device
        )
        | device_name_utils | platform/(hash|scanner|threadpool) | freed_memory | red_zone
        | protobuf/(
            arena | arenastring | descriptor | generated_message_(reflection|tctable_lite) | map
            | map_field | message | message_lite | parse_context | port | repeated_ptr_field
            | text_format | wire_format_lite
        )
        | io/(coded_stream|tokenizer) | internal/(crc|hash|raw_hash_set|status_internal)
        | synchronization/mutex | status/status | strings/(numbers|str_cat) | str_format/\w+
    )\.cc""",
    re.VERBOSE,
)
# And where a profile of users' models does.
_BUSY_KERNELS = re.compile(
    r".*/(conv_ops_float|cwise_op_mul_1|depthwise_conv_op|matmul_op_real|relu_op)\.cc"
)
# The linker's --wrap misses a call from the object that defines port::Malloc, and the next file
# clashes. The others are so slow that a group would gain little.
_ALONE = re.compile(
    r".*/(port|message_layout_helper|literal|resource_variable_ops|cwise_op_add_1)\.cc"
)
# s390x would fuse a multiply and an add. Where large integers cancel as floats, as in an image's
# interpolation, that is beyond any tolerance. The busy kernels never make floats of integers.
_ROUND_AS_AMD64 = "-ffp-contract=off"
BUILD_FACTS = {
    "flags": " ".join(_TENSORFLOW),
    "optimisation": "-O0, but -O1 for the files that swap or store bytes, and on s390x the busiest",
}
_LIBRARY_HEADER = Header("worker/shims/precompiled_libraries.h", (*CPP, "-O1"))
_RUNTIME_HEADER = "worker/shims/precompiled.h"
_ON_THE_RUNTIME = re.compile(
    r"worker/|tensorflow/(c|cc|compiler|core|tools)/|third_party/xla/xla/(?!tsl/)"
)
VARIABLE_KERNELS = "tensorflow/core/kernels/resource_variable_ops.cc"
# Parts of names. These take most of that file's time, and touch no stored bytes.
VARIABLE_OPS_LEFT_OUT = ("ResourceGather", "ResourceScatter", "AssignAddVar", "AssignSubVar")
_FILTER = "worker/fewer_kernels.h"
# Chromium's Abseil has no sanitizer annotations.
_NO_ANNOTATIONS = "-DANNOTATE_MEMORY_IS_INITIALIZED(address,size)="
_FLAGS_BY_FILE: dict[str, tuple[str, ...]] = {
    # TensorFlow's own branch for a Mac does without Riegeli, which Debian lacks.
    "fingerprinting.cc": ("-D__APPLE__",),
    "histogram.cc": (_ROUND_AS_AMD64,),
    "scoped_allocator.cc": (_NO_ANNOTATIONS,),
}


def no_exceptions(architecture: Architecture) -> tuple[str, ...]:
    """As in TensorFlow's own builds. Our worker's must still pass through, as on amd64 they do."""
    return ("-fno-exceptions", *(["-funwind-tables"] if architecture != AMD64 else []))


def leaving_out(dtypes: Sequence[str] = (), ops: Sequence[str] = ()) -> str:
    """Code to compile before a file of kernels. The dtypes have TensorFlow's names in C++.

    With both, only those dtypes of those ops are left out.
    """
    lines = ['#include "tensorflow/core/framework/register_types.h"']
    if dtypes or ops:
        # TensorFlow's own builds for phones leave dtypes out by emptying these macros.
        lines += [f"#undef TF_CALL_{n}\n#define TF_CALL_{n}(m)" for n in dtypes if not ops]
        lines += ["#define XARCH_DTYPES " + ", ".join(f'"{n}", "{n}_t"' for n in dtypes)]
        lines += ["#define XARCH_OPS " + ", ".join(f'"{part}"' for part in ops)]
        lines += [worker_files("*.h")[_FILTER].decode()]
    return "\n".join([*lines, ""])


def group_size(source: str, options: Options) -> int:
    """The most files that may be compiled as one with it. A patch to one compiles them all."""
    if source.startswith((WORKER, GENERATED)) or source.endswith(".c") or _ALONE.fullmatch(source):
        return 1
    if source.startswith(LIBRARIES):
        return 40
    if "-O1" in options.flags:
        return 1 if _OPTIMISED.fullmatch(source) else 6  # Most patches are to the former.
    return 16


def library_options(source: str, architecture: Architecture = AMD64) -> Options:
    """The same for every tree and program, so that they share the objects."""
    if source.endswith(".c"):
        return Options(("-xc", *_COMMON, "-O1"))
    return Options((*CPP, *_level(source, architecture)), _LIBRARY_HEADER)


@dataclass(frozen=True)
class RuntimeOptions:
    """For TensorFlow's runtime, at one version."""

    version: str
    architecture: Architecture

    def __call__(self, source: str) -> Options:
        if source.startswith((LIBRARIES, GENERATED)):
            return library_options(source, self.architecture)
        own = _FLAGS_BY_FILE.get(source.rpartition("/")[2], ()) if "/ops/" not in source else ()
        header = self._header if _ON_THE_RUNTIME.match(source) else _LIBRARY_HEADER
        if header == self._header and not source.startswith(WORKER):
            own += no_exceptions(self.architecture)
        prelude = leaving_out(ops=VARIABLE_OPS_LEFT_OUT) if source == VARIABLE_KERNELS else ""
        return Options((*self._flags, *_level(source, self.architecture), *own), header, prelude)

    def for_kernels(
        self, source: str, prelude: str, includes: Sequence[str], is_optimised: bool
    ) -> Options:
        """For a whole file of kernels, from which the prelude picks some."""
        is_busy = is_optimised and _BUSY_KERNELS.fullmatch(source)
        level = ("-O1",) if is_busy else ("-O0", _ROUND_AS_AMD64)
        own = (*no_exceptions(self.architecture), *level)
        return Options((*self._flags, *own, _NO_ANNOTATIONS, *includes), self._header, prelude)

    @property
    def _flags(self) -> tuple[str, ...]:
        parts = zip(("MAJOR", "MINOR", "PATCH"), self.version.split("."), strict=True)
        version = (f"-DTF_{part}_VERSION={number}" for part, number in parts)
        return (*_TENSORFLOW, *version, '-DTF_VERSION_SUFFIX=""')

    @property
    def _header(self) -> Header:
        return Header(_RUNTIME_HEADER, (*self._flags, *no_exceptions(self.architecture), "-O1"))


def _level(source: str, architecture: Architecture) -> tuple[str, ...]:
    if _OPTIMISED.fullmatch(source):
        return ("-O1",)
    is_busy = architecture != AMD64 and _OPTIMISED_IF_EMULATED.fullmatch(source)
    return _LIGHTLY_OPTIMISED if is_busy else ("-O0",)
