"""What is tested: a module for each subject. Importing this package finds them all."""

import importlib
import pkgutil

from harness.subjects.subject import SUBJECTS

__all__ = ["SUBJECTS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
