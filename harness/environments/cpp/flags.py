"""How each file is compiled. Files are named as in `sources.py`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.environments.cpp.objects import Header, Options
from harness.environments.cpp.sources import GENERATED, LIBRARIES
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
        framework/(attr_value_util|function|memory_types|node_def_util|op|op_kernel)
        | framework/(attr_value|node_def|tensor)\.pb | graph/(algorithm|graph|graph_partition)
        | graph_constructor | immutable_executor_state | device_name_utils | freed_memory
        | protobuf/(arenastring|generated_message_tctable_lite|map|map_field|repeated_ptr_field)
        | coded_stream | internal/(crc|raw_hash_set) | synchronization/mutex | strings/str_cat
    )\.cc""",
    re.VERBOSE,
)
BUILD_FACTS = {
    "flags": " ".join(_TENSORFLOW),
    "optimisation": "-O0, but -O1 for the files that swap or store bytes, and on s390x the busiest",
}
_LIBRARY_HEADER = Header("worker/shims/precompiled_libraries.h", (*CPP, "-O1"))
_RUNTIME_HEADER = "worker/shims/precompiled.h"
_ON_THE_RUNTIME = re.compile(
    r"worker/|tensorflow/(c|cc|compiler|core|tools)/|third_party/xla/xla/(?!tsl/)"
)
WITHOUT_GATHER_AND_SCATTER = "resource_variable_ops.cc"
# Chromium's Abseil has no sanitizer annotations.
_NO_ANNOTATIONS = "-DANNOTATE_MEMORY_IS_INITIALIZED(address,size)="
_FLAGS_BY_FILE = {
    WITHOUT_GATHER_AND_SCATTER: ("-DSELECTIVE_REGISTRATION",),
    # TensorFlow's own branch for a Mac does without Riegeli, which Debian lacks.
    "fingerprinting.cc": ("-D__APPLE__",),
    "scoped_allocator.cc": (_NO_ANNOTATIONS,),
}


def library_options(source: str, architecture: Architecture = AMD64) -> Options:
    """The same for every tree and program, so that they share the objects."""
    if source.endswith(".c"):
        return Options(("-xc", *_COMMON, "-O1"))
    return Options((*CPP, _level(source, architecture)), _LIBRARY_HEADER)


@dataclass(frozen=True)
class RuntimeOptions:
    """For TensorFlow's runtime, at one version."""

    version: str
    architecture: Architecture

    def __call__(self, source: str) -> Options:
        if source.startswith((LIBRARIES, GENERATED)):
            return library_options(source, self.architecture)
        own = _FLAGS_BY_FILE.get(source.rpartition("/")[2], ()) if "/ops/" not in source else ()
        # What the runtime's header has parsed cannot be made selective afterwards.
        on_runtime = _ON_THE_RUNTIME.match(source) and "-DSELECTIVE_REGISTRATION" not in own
        header = self._header if on_runtime else _LIBRARY_HEADER
        return Options((*self._flags, _level(source, self.architecture), *own), header)

    def after(self, prelude: str, includes: Sequence[str]) -> Options:
        """For a whole file of kernels, from which the prelude picks some."""
        return Options((*self._flags, "-O0", _NO_ANNOTATIONS, *includes), self._header, prelude)

    @property
    def _flags(self) -> tuple[str, ...]:
        parts = zip(("MAJOR", "MINOR", "PATCH"), self.version.split("."), strict=True)
        version = (f"-DTF_{part}_VERSION={number}" for part, number in parts)
        return (*_TENSORFLOW, *version, '-DTF_VERSION_SUFFIX=""')

    @property
    def _header(self) -> Header:
        return Header(_RUNTIME_HEADER, (*self._flags, "-O1"))


def _level(source: str, architecture: Architecture) -> str:
    is_busy = architecture != AMD64 and _OPTIMISED_IF_EMULATED.fullmatch(source)
    return "-O1" if is_busy or _OPTIMISED.fullmatch(source) else "-O0"
