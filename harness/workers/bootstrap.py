"""Starts the Python worker from source text, so that nothing need be installed where it runs."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def start(sources: dict[str, str], settings: dict[str, Any]) -> None:
    """`sources` has the text of each module, by its name."""
    packages = {name.rpartition(".")[0] for name in sources}

    class FromText(Loader):
        def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
            return ModuleSpec(name, self, is_package=name in packages) if name in sources else None

        def exec_module(self, module: ModuleType) -> None:
            name = module.__name__
            # It inherits our lazy annotations, without which landlockpy needs Python 3.10.
            code = compile(sources[name], f"<worker {name.rpartition('.')[2]}.py>", "exec")
            exec(code, vars(module))

    sys.meta_path.insert(0, FromText())
    importlib.import_module("xarch_worker.workers.python.serve").main(settings)
