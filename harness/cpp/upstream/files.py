"""Which test files a tree has, which are for other hardware, and which test a given file."""

import re
from pathlib import Path, PurePosixPath

from harness.cpp.sources import files_below, is_tree_source
from harness.cpp.upstream import bazel

_SUFFIX = "_test.cc"
# The parts that our subjects are built from. In 2.14, TSL lies below tensorflow/.
_FOLDERS = (
    *(
        f"tensorflow/core/{name}"
        for name in "common_runtime data framework kernels lib util".split()
    ),
    *("tensorflow/cc/saved_model", "tensorflow/lite", "tensorflow/tsl"),
    *(f"{bazel.XLA_ROOT}/xla/tsl", f"{bazel.XLA_ROOT}/third_party/tsl"),
)
_OTHER_HARDWARE = re.compile(
    r"gpu|cuda|rocm|mkl|onednn|(?<!ou)tpu|mlir_generated|android|coreml|hexagon|nnapi|xnnpack"
)
# A larger library has tests that hardly bear on any one of its files.
_MOST_SOURCES = 4


def is_test_file(path: str) -> bool:
    return is_tree_source(path) and path.endswith(_SUFFIX)


def is_for_other_hardware(path: str) -> bool:
    return bool(_OTHER_HARDWARE.search(path))


def tests_below(root: Path, folder: str) -> list[str]:
    return [*filter(is_test_file, files_below(root, folder))]


def all_tests(root: Path) -> list[str]:
    """Of the parts that our subjects are built from."""
    return [test for folder in _FOLDERS for test in tests_below(root, folder)]


def tests_of(root: Path, path: str) -> list[str]:
    """Those named after a file, and those that BUILD says depend on its own small library."""
    if not path.startswith(tuple(f"{folder}/" for folder in _FOLDERS)):
        return []
    stem = str(PurePosixPath(path).with_suffix(""))
    found = {stem + _SUFFIX, re.sub(r"(_ops?)?(_impl\w*)?$", "", stem, count=1) + _SUFFIX}
    for library in bazel.rules_with(root, path):
        if len(library["srcs"]) <= _MOST_SOURCES:
            label, package = f":{library['name'][0]}", library.package
            users = (rule for rule in bazel.rules_in(root, package) if label in rule["deps"])
            found.update(str(package / u["srcs"][0]) for u in users if len(u["srcs"]) == 1)
    there = (test for test in found if is_test_file(test) and (root / test).is_file())
    return sorted(test for test in there if not is_for_other_hardware(test))
