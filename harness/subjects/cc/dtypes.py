"""Which dtypes a file of kernels is compiled for.

Each dtype costs as much as the first, so most are left out until an op of that file has them.
Other files are not touched, and so a sweep and any number of models share their objects.
"""

import re
from collections.abc import Collection, Iterable

from harness.cpp.flags import VARIABLE_KERNELS, VARIABLE_OPS_LEFT_OUT, leaving_out
from harness.cpp.sources import Sources
from harness.protocol.programs import ALWAYS_BUILT_DTYPES

# With TensorFlow's name for each in C++.
OPTIONAL_DTYPES = {"float16": "half", "float64": "double"} | {
    name: name
    for name in """bfloat16 complex64 complex128 int8 int16 uint8 uint16 uint32 uint64 qint8 qint16
    qint32 quint8 quint16 float8_e5m2 float8_e4m3fn""".split()
}
_KERNEL_HEADER = re.compile(r'^#include "(tensorflow/core/kernels/\S+\.h)"', re.MULTILINE)


def is_by_dtype(sources: Sources, source: str) -> bool:
    """Whether the file, or a header of kernels that it reads, repeats code for each dtype."""
    pending, seen = [source], {source}
    while pending:
        text = sources.text(pending.pop())
        if "TF_CALL_" in text or "cwise_ops_common.h" in text:
            return True
        fresh = {*_KERNEL_HEADER.findall(text)} - seen
        pending += fresh
        seen |= fresh
    return False


class KernelDtypes:
    def __init__(
        self, sources: Sources, needs: Iterable[tuple[Collection[str], Collection[str]]]
    ) -> None:
        """`needs` has, for each op, the files that register it and the dtypes that it wants."""
        self._sources = sources
        self._of_roots: dict[str, set[str]] = {}
        for files, dtypes in needs:
            for file in (file for file in files if is_by_dtype(sources, file)):
                self._of_roots.setdefault(file, set()).update(dtypes)

    def prelude(self, source: str) -> str:
        """Code to compile before the file."""
        dtypes = self._left_out(source)
        # Its other kernels are the stock worker's, on which every dtype's checkpoints rely.
        is_partly_stock = dtypes and source == VARIABLE_KERNELS
        return leaving_out(dtypes, VARIABLE_OPS_LEFT_OUT if is_partly_stock else ())

    def _left_out(self, source: str) -> list[str]:
        if not is_by_dtype(self._sources, source):
            return []
        # A file that registers nothing may supply any other.
        wanted = [self._of_roots[source]] if source in self._of_roots else self._of_roots.values()
        kept = set(ALWAYS_BUILT_DTYPES).union(*wanted)
        return [spelt for name, spelt in OPTIONAL_DTYPES.items() if name not in kept]
