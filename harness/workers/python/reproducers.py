"""Runs a reproducer as its reader would, but in this process."""

from __future__ import annotations

import contextlib
import io
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from tensorflow.python import platform
from tensorflow.python.framework import dtypes, graph_io, tensor_util

from ...protocol.messages import Ran, RunPythonTest, RunReproducer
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
        if not _is_whole():
            vars(package)["__getattr__"] = _public_name
            stack.callback(vars(package).pop, "__getattr__")
        try:
            runpy.run_path(request.name, run_name="__main__")
        except SystemExit as end:
            status = int(bool(end.code))
    return Ran(status, output.getvalue())


class _PlainTestCase(unittest.TestCase):
    def get_temp_dir(self) -> str:
        return tempfile.mkdtemp(dir=".")


@operation
def run_python_test(request: RunPythonTest) -> Ran:
    names: dict[str, Any] = {"__name__": "test"}
    # `tf.test.TestCase` starts the native runtime.
    plain = {} if _is_whole() else {"test": SimpleNamespace(TestCase=_PlainTestCase, mock=mock)}
    with mock.patch.dict(vars(platform), plain):
        exec(compile(Path(request.name).read_bytes(), request.name, "exec"), names)
    classes = (each for each in names.values() if isinstance(each, type))
    cases = (each(n) for each in classes for n in vars(each) if n.startswith("test"))
    result = unittest.TestSuite(cases).run(unittest.TestResult())
    if result.errors or not result.testsRun or result.skipped:
        raise RuntimeError(result.errors[0][1] if result.errors else "a case did not run")
    return Ran(len(result.failures), "\n".join(text for _, text in result.failures))


def _is_whole() -> bool:
    return "__version__" in vars(sys.modules["tensorflow"])
