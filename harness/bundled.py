"""Finds `scenarios/` and `docker/`: inside an installed package, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def bundled_folder(name: str) -> Path:
    installed = PACKAGE / name
    return installed if installed.is_dir() else PACKAGE.parent / name
