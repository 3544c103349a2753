"""Starts the Python worker from source text, so that nothing need be installed where it runs."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def start(sources: dict[str, dict[str, str]], settings: dict[str, Any]) -> None:
    """`sources` has the text of each module of each package."""

    class FromText(Loader):
        def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
            if name.partition(".")[0] not in sources:
                return None
            return ModuleSpec(name, self, is_package=name in sources)

        def exec_module(self, module: ModuleType) -> None:
            package, _, name = module.__name__.partition(".")
            # It inherits our lazy annotations, without which landlockpy needs Python 3.10.
            code = compile(sources[package][name or "__init__"], f"<worker {name}.py>", "exec")
            exec(code, vars(module))

    sys.meta_path.insert(0, FromText())
    importlib.import_module("xarch_worker.serve").main(settings)
