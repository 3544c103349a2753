"""The native functions that the `py` subject needs to do something: names, files, counters."""

from __future__ import annotations

import functools
import io
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .stand_ins import StandIn, StandInError, guarded, lacking, returning

_NOTHING = returning(None)
_COUNTERS = ("IncrementReadApi", "IncrementWrite", "IncrementWriteApi", "SetWritePath")


def behaviour_of(module: str, version: str) -> dict[str, Any]:
    """What the native module with this last name provides, beyond placeholders."""
    makers: dict[str, Callable[[], dict[str, Any]]] = {
        "_dtypes": lambda: {"DType": _DType},
        "_op_def_registry": lambda: {"get": _NOTHING},
        "_pywrap_file_io": _file_io,
        "_pywrap_python_api_dispatcher": _no_overrides,
        "_pywrap_tf_session": lambda: {"get_version": returning(version)},
        "_pywrap_tfe": lambda: {"ArrayToIntegerArray": _already_of_dtype},
        "_pywrap_utils": _type_tests,
        "metrics": lambda: dict.fromkeys(_COUNTERS, _NOTHING),
        "pywrap_ml_dtypes": _narrow_floats,
    }
    return {name: guarded(value) for name, value in makers.get(module, dict)().items()}


class _NativeType(type):
    """TensorFlow mixes this with ABCMeta, which it cannot do with `type` itself."""


def _dtypes_module() -> Any:
    return sys.modules["tensorflow.python.framework.dtypes"]


def _name_begins(*starts: str) -> property:
    return property(lambda dtype: dtype.name.startswith(starts))


class _DType(metaclass=_NativeType):
    def __init__(self, dtype: Any) -> None:
        self._type_enum = self.as_datatype_enum = int(dtype)

    def __int__(self) -> int:
        return self._type_enum

    def __hash__(self) -> int:
        return self._type_enum

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    @property
    def name(self) -> str:
        return str(_dtypes_module()._TYPE_TO_STRING[self._type_enum])

    is_bool = _name_begins("bool")
    is_complex = _name_begins("complex")
    is_floating = _name_begins("float", "bfloat")
    is_integer = _name_begins("int", "uint")
    is_numeric = _name_begins("complex", "float", "bfloat", "int", "uint", "q")
    is_quantized = _name_begins("q")
    is_unsigned = _name_begins("uint")

    @property
    def is_numpy_compatible(self) -> bool:
        return self.name not in ("resource", "variant")

    @property
    def size(self) -> int:
        numpy_dtype = _dtypes_module()._TF_TO_NP.get(self._type_enum, object)
        return 0 if numpy_dtype is object else int(np.dtype(numpy_dtype).itemsize)


class _Input:
    def __init__(self, path: str, _buffer_size: int) -> None:
        self._file = io.FileIO(path)

    def read(self, size: int) -> bytes:
        return self._file.read(size)

    def tell(self) -> int:
        return self._file.tell()

    __getattr__ = lacking


def _file_io() -> dict[str, Any]:
    def writable_file(path: bytes, mode: bytes) -> StandIn:
        file = open(path, mode.decode().rstrip("b") + "b")  # noqa: SIM115 - TensorFlow closes it
        return StandIn(append=file.write, flush=file.flush, close=file.close)

    def file_exists(path: bytes) -> None:
        if not os.path.exists(path):
            errors = sys.modules["tensorflow.python.framework.errors_impl"]
            raise errors.NotFoundError(None, None, os.fsdecode(path))

    return {
        "BufferedInputStream": _Input,
        "FileExists": file_exists,
        "HasAtomicMove": returning(False),
        "RecursivelyCreateDir": functools.partial(os.makedirs, exist_ok=True),
        "Stat": lambda path: StandIn(length=os.stat(path).st_size),
        "WritableFile": writable_file,
    }


def _already_of_dtype(values: Any, dtype: Any) -> Any:
    if values.dtype != dtype:
        raise StandInError(f"only native code may cast {values.dtype} to {dtype}")
    return values


def _no_overrides() -> dict[str, Any]:
    """Those are for types such as ragged tensors. Old releases ask while they are imported."""
    dispatcher = StandIn(Register=_NOTHING, Dispatch=returning(NotImplemented))
    return {"PythonAPIDispatcher": returning(dispatcher)}


def _type_tests() -> dict[str, Any]:
    def flatten(tags: list[str], _expand_composites: bool = False) -> list[str]:
        return list(tags)

    return {"Flatten": flatten, "IsMapping": lambda value: isinstance(value, Mapping)}


def _narrow_floats() -> dict[str, Any]:
    import ml_dtypes

    return {name: returning(value) for name, value in vars(ml_dtypes).items() if name[0] != "_"}
