"""What is read from a tree's BUILD files."""

import pytest

from harness.cpp.upstream import bazel, files
from tests.models.samples import unpack

KERNELS = "tensorflow/core/kernels"
BUILD = b"""
library(name = "spin", prefix = "spin_op")
library(name = "small", srcs = ["helper.cc"], hdrs = ["helper.h"])
library(name = "large", srcs = ["a.cc", "b.cc", "c.cc", "d.cc", "e.cc"])
test(name = "turning", srcs = ["turning_test.cc"], deps = [":spin", ":large"] + more([":small"]))
test(name = "on_a_card", srcs = ["spin_gpu_test.cc"], deps = [":spin"])
test(
    name = "reading",
    srcs = ["reading_test.cc"],
    data = ["testdata/one.bin", "absent.bin", "../outside.bin", "//tensorflow/other:all"],
)
"""
OTHER = b"""
alias(name = "all", actual = ":models")
filegroup(name = "models", srcs = glob(["models/**"]) + [":all"])
"""


@pytest.fixture
def root(tmp_path):
    names = "spin_test.cc spin_gpu_test.cc turning_test.cc testdata/one.bin ../outside.bin".split()
    content = {f"{KERNELS}/{name}": b"" for name in names} | {f"{KERNELS}/BUILD": BUILD}
    content |= {"tensorflow/other/BUILD": OTHER, "tensorflow/other/models/deep/m.pb": b""}
    return unpack(content, tmp_path)


@pytest.mark.parametrize(
    ("changed", "tests"),
    [("spin_op.cc", ["spin", "turning"]), ("helper.h", ["turning"]), ("a.cc", [])],
)
def test_a_file_has_the_tests_named_after_it_and_those_of_its_small_library(root, changed, tests):
    assert files.tests_of(root, f"{KERNELS}/{changed}") == [f"{KERNELS}/{n}_test.cc" for n in tests]


def test_a_tests_data_is_what_it_declares_and_the_tree_has(root):
    assert bazel.data_of(root, f"{KERNELS}/reading_test.cc") == {
        f"{KERNELS}/testdata/one.bin",
        "tensorflow/other/models/deep/m.pb",
    }


def test_a_build_file_that_cannot_be_read_leaves_the_tests_that_are_named_alike(root):
    (root / KERNELS / "BUILD").write_bytes(b"<<<<<<< \xff")
    assert files.tests_of(root, f"{KERNELS}/spin_op.cc") == [f"{KERNELS}/spin_test.cc"]
