"""Runs a reproducer as its reader would, but in this process."""

from __future__ import annotations

import contextlib
import io
import runpy
import sys
from types import SimpleNamespace
from typing import Any

from tensorflow.python.framework import dtypes, graph_io, tensor_util

from ...protocol.messages import Ran, RunReproducer
from .registry import operation
from .stand_ins import lacking

# `py` has no `tensorflow/__init__.py`. These are the public names that need no native code.
_PUBLIC = {
    "io": SimpleNamespace(write_graph=graph_io.write_graph),
    "make_ndarray": tensor_util.MakeNdarray,
    "make_tensor_proto": tensor_util.make_tensor_proto,
}


def _public_name(name: str) -> Any:
    is_about_dtypes = name == "as_dtype" or isinstance(vars(dtypes).get(name), dtypes.DType)
    return getattr(dtypes, name) if is_about_dtypes else _PUBLIC.get(name) or lacking(None, name)


@operation
def run_reproducer(request: RunReproducer) -> Ran:
    package, output, status = sys.modules["tensorflow"], io.StringIO(), 0
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(output))
        if "__version__" not in vars(package):
            vars(package)["__getattr__"] = _public_name
            stack.callback(vars(package).pop, "__getattr__")
        try:
            runpy.run_path(request.name, run_name="__main__")
        except SystemExit as end:
            status = int(bool(end.code))
    return Ran(status, output.getvalue())
