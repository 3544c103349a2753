"""Starts the Python worker from source text, so that nothing need be installed where it runs."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = "xarch_worker"


def start(sources: dict[str, str], settings: dict[str, Any]) -> None:
    class FromText(Loader):
        def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
            if name.partition(".")[0] != _PACKAGE:
                return None
            return ModuleSpec(name, self, is_package=name == _PACKAGE)

        def exec_module(self, module: ModuleType) -> None:
            name = module.__name__.partition(".")[2] or "__init__"
            exec(compile(sources[name], f"<worker {name}.py>", "exec"), vars(module))

    sys.meta_path.insert(0, FromText())
    importlib.import_module(f"{_PACKAGE}.serve").main(settings)
