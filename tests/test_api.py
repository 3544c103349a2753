"""The public API is what its page lists, and each private name of a library is watched."""

import inspect
import re
from pathlib import Path

import harness
from harness import operations
from harness.bundled import PACKAGE, bundled_folder

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text()


def test_the_page_lists_every_public_name():
    assert [name for name in harness.__all__ if not re.search(rf"`{name}\b", PAGE)] == []


def test_the_page_lists_every_operation():
    modules = [m for m in vars(operations).values() if inspect.ismodule(m)]
    asking = [
        f"{module.__name__.rpartition('.')[2]}.{name}("
        for module in modules
        for name in re.findall(r"@asks.*\ndef (\w+)", inspect.getsource(module))
    ]
    assert len(asking) > 30
    assert [name for name in asking if f"`{name}" not in PAGE] == []


def test_the_bundled_scenarios_use_only_the_public_api():
    for file in bundled_folder("scenarios").glob("*.py"):
        assert "from harness." not in file.read_text()


def test_the_one_private_name_of_hypothesis_is_still_there():
    from hypothesis.internal.conjecture import providers
    from hypothesis.internal.constants_ast import Constants

    assert isinstance(providers._get_local_constants(), Constants)
    private = re.compile(r"hypothesis\.internal|\b_pytest\b|_use_item_location")
    users = [file.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text())]
    assert users == ["generation.py"]
