"""How XNNPACK and its delegate are built. It has no kernels for s390x but the portable ones."""

import re
from dataclasses import replace

from harness.cache.store import Cache
from harness.cpp.flags import library_options
from harness.cpp.flatc import generated_from
from harness.cpp.libraries import FOR_DELEGATE, Libraries
from harness.cpp.objects import Options
from harness.cpp.sources import Sources

PREFIX = f"{FOR_DELEGATE}/"
DELEGATE = "tensorflow/lite/delegates/xnnpack/"
# With this file linked in, TFLite's default resolver has the delegate.
_HOOK = "tensorflow/lite/tflite_with_xnnpack.cc"
_LIBRARY = re.compile(
    rf"{PREFIX}(pthreadpool/src/(shim|legacy-api)|xnnpack/(build_identifier"
    r"|src/((configs|enums|operators|reference|subgraph|tables|xnnpack)/.*|[^/]+)))\.cc?"
)
_INCLUDES = ("xnnpack", "xnnpack/include", "xnnpack/src", "pthreadpool/include", "fxdiv/include")
_FLAGS = (
    *(f"-DXNN_ENABLE_{name}=0" for name in ("ASSEMBLY", "CPUINFO", "KLEIDIAI")),
    *("-DXNN_ENABLE_SPARSE=1", "-DXNN_LOG_LEVEL=0", "-DXARCH_XNNPACK", "-ffp-contract=off"),
)
# amd64 does without its vector kernels, so that the control runs the same code as s390x.
_NO_KNOWN_CPU = (
    '#include "src/xnnpack/common.h"\n#undef XNN_ARCH_X86_64\n#define XNN_ARCH_X86_64 0\n'
)


def files(sources: Sources) -> set[str]:
    """Empty if the tree comes without XNNPACK."""
    kernels = sources.text(f"{PREFIX}xnnpack/scalar_microkernels.bzl").partition("NON_PROD")[0]
    if not (portable := {f"{PREFIX}xnnpack/{n}" for n in re.findall(r'"(src/\S+)"', kernels)}):
        return set()
    return {_HOOK, *portable, *filter(_LIBRARY.fullmatch, sources.names)}


def is_part(source: str) -> bool:
    return source.startswith((PREFIX, DELEGATE, _HOOK))


def options(
    source: str, usual: Options, cache: Cache, libraries: Libraries, sources: Sources
) -> Options:
    """`usual` are those of TFLite's own files."""
    includes = [f"-I{cache.get(libraries.step)}/{PREFIX}{folder}" for folder in _INCLUDES]
    if source.startswith(PREFIX):
        level = library_options(source).flags if source.endswith(".c") else usual.flags
        return Options((*level, "-D_GNU_SOURCE", *_FLAGS, *includes), prelude=_NO_KNOWN_CPU)
    if schema := sources.path(f"{DELEGATE}weight_cache_schema.fbs"):
        header = f"{DELEGATE}{schema.stem}_generated.h"
        includes.append(f"-I{cache.get(generated_from(schema, libraries, [header]))}")
    return replace(usual, flags=(*usual.flags, *_FLAGS, *includes))
