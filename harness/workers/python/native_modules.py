"""Lets a wheel's Python import where its native modules do not exist.

While TensorFlow imports, a native module has every name and its functions do nothing, which
is enough for registrations. Afterwards a call raises, except for the few that
`native_behaviour.py` provides. None of those touches a tensor's bytes.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from .native_behaviour import behaviour_of
from .stand_ins import StandInError, guarded


class _Placeholder(type):
    """A native name. It is a class, because TensorFlow subclasses some of them."""

    importing = True

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _placeholder(f"{cls.__name__}.{name}")

    def __call__(cls, *args: object, **kwargs: object) -> Any:
        if not _Placeholder.importing:
            raise StandInError(f"TensorFlow called {cls.__name__}, which is native code")
        return super().__call__(*args, **kwargs)


class _Native:
    def __init__(self, *_args: object, **_kwargs: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(type(self), name)

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def __bool__(self) -> bool:
        """Asked whether an optional part such as TensorRT was built in, the answer is no."""
        return False


def _placeholder(name: str) -> Any:
    return _Placeholder(name, (_Native,), {})


class _NativeModules(Loader):
    def __init__(self, exports: dict[str, dict[str, object]], version: str) -> None:
        self._exports = exports
        self._version = version

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in self._exports else None

    def exec_module(self, module: ModuleType) -> None:
        def missing(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if f"{module.__name__}.{name}" in self._exports:
                return importlib.import_module(f"{module.__name__}.{name}")
            return vars(module).setdefault(name, _placeholder(f"{module.__name__}.{name}"))

        behaviour = behaviour_of(module.__name__.rpartition(".")[2], self._version)
        exports = self._exports[module.__name__]
        vars(module).update({name: value for name, value in exports.items() if value is not None})
        vars(module).update(behaviour, __getattr__=missing, __all__=sorted({*exports, *behaviour}))


@contextlib.contextmanager
def standing_in_for_native_modules() -> Iterator[str]:
    """Import TensorFlow's modules inside this. Gives the wheel's version."""
    spec = PathFinder.find_spec("tensorflow")
    if spec is None or not spec.submodule_search_locations:
        raise StandInError("no tensorflow package is on the path")
    # The package's __init__ would import the whole public API, most of it native.
    package = sys.modules["tensorflow"] = ModuleType("tensorflow")
    package.__path__ = list(spec.submodule_search_locations)
    wheel = json.loads(Path(package.__path__[0], "native_modules.json").read_bytes())
    # Without this one, TensorFlow 2.14 falls back on its own Python, as later releases do.
    had_fast_path = wheel["modules"].pop("tensorflow.python.framework.fast_tensor_util", None)
    sys.meta_path.insert(0, _NativeModules(wheel["modules"], wheel["version"]))
    yield wheel["version"]
    _Placeholder.importing = False
    if had_fast_path:
        _append_float8_as_natively(sys.modules["tensorflow.python.framework.tensor_util"])


def _append_float8_as_natively(tensor_util: Any) -> None:
    """The fallback, which such a wheel never runs, puts these single bytes in the wrong field."""

    def append(proto: Any, values: Any) -> None:
        proto.float8_val += values.tobytes()

    for dtype in tensor_util.dtypes.float8_e5m2, tensor_util.dtypes.float8_e4m3fn:
        tensor_util._NP_TO_APPEND_FN[dtype.as_numpy_dtype] = guarded(append)
