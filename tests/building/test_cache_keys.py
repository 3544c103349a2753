"""A cache entry is made again when the code that makes it has changed, and not otherwise."""

import json
import shutil
import subprocess
import sys

import pytest

from harness.bundled import PACKAGE

KEYS = """
import json, pathlib
from harness.cache.store import Cache
from harness.subjects.cc.recipe import Runtime
from harness.cpp.objects import ObjectStore, Options
from harness.cpp.sources import Sources
from harness.cpp.trees import choose_tree
from harness.subjects.lite.recipe import Interpreter
from harness.values.architectures import S390X

class Unbuilt(Cache):
    def get(self, step):
        return self.root / step.folder_name

cache, name = Unbuilt(pathlib.Path("cache")), "worker/records.cc"
keys = {each.name: each(cache, choose_tree(cache, "pinned")).stock(S390X).folder_name
        for each in (Runtime, Interpreter)}
for key, probes in ("object", {}), ("probed", {name: {"probe": []}}):
    store = ObjectStore(cache, S390X, Sources({}, []), probes)
    keys[key] = str(store._entry(store._bucket((name,), Options(())), [name]).path)
print(json.dumps(keys))
"""


@pytest.mark.parametrize(
    ("file", "remade"),
    [
        ("probes/llvm.py", "cc lite probed"),
        ("debian/toolchain.py", "cc lite object probed"),
        ("cpp/objects.py", "cc lite object probed"),
        ("cpp/recipe.py", "cc lite"),
        ("subjects/lite/recipe.py", "lite"),
        ("reports/markdown.py", ""),
    ],
)
def test_an_edit_changes_the_keys_of_what_it_makes(tmp_path, file, remade):
    def keys():
        return json.loads(subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path))

    shutil.copytree(PACKAGE, tmp_path / "harness")
    before = keys()
    with (tmp_path / "harness" / file).open("a") as source:
        source.write("EDITED = True\n")
    assert [name for name, key in keys().items() if key != before[name]] == remade.split()
