"""The edits that a commit makes for itself: includes, BUILD files and LiteRT's paths."""

import pytest

from harness.errors import BadInputError
from harness.fixes.build_files import undeclared, with_deps
from harness.fixes.includes import with_includes
from harness.patches.litert import for_litert, for_tensorflow

BUILD = """\
USUAL = ["//base:all"]

cc_library(
    name = "listed",
    srcs = ["listed.cc"],
    deps = USUAL + [
        ":a",
        "@other//z",  # Why.
    ],
)

cc_library(
    name = "short",
    srcs = ["short.cc"],
    deps = [":a"],
)

kernel(
    name = "named",
    prefix = "named",
    deps = USUAL,
)

my_test(
    name = "old_test",
    srcs = ["old_test.cc"],
    deps = [],
)
"""
BASE = 'cc_library(name = "all", hdrs = [":group"])\nfilegroup(name = "group", srcs = ["x.h"])'


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        ("listed.cc", '        ":a",\n        "//m:n",\n        "@other//z",  # Why.\n'),
        ("short.cc", '    deps = [\n        ":a",\n        "//m:n",\n    ],\n'),
        ("named_impl.cc", '    deps = USUAL + ["//m:n"],\n'),
        ("new_test.cc", 'my_test(\n    name = "new_test",\n'),
    ],
)
def test_a_dependency_is_added_once_and_in_order(file, wanted):
    once = with_deps(BUILD, f"p/{file}", ["//m:n"])
    assert wanted in once and with_deps(once, f"p/{file}", ["//m:n"]) == once


def test_a_source_that_no_rule_has_is_refused():
    with pytest.raises(BadInputError, match="no rule for absent"):
        with_deps(BUILD, "p/absent.cc", [])


def test_an_include_that_no_dependency_offers_is_found():
    read = {"p/BUILD": BUILD, "base/BUILD": BASE}.get
    includes = ["<vector>", "base/x.h", "base/y.h", "absl/status/status.h"]
    assert undeclared(read, "p/listed.cc", includes) == ["base/y.h", "absl/status/status.h"]
    assert undeclared(read, "p/short.cc", ["base/x.h"]) == ["base/x.h"]


def test_an_include_goes_into_its_block():
    text = '#include "t/own.h"\n\n#include "t/a.h"\n#include "t/c.h"  // Why.\n'
    assert with_includes(text, ["t/b.h", "t/c.h", "<set>", "<map>"]) == (
        '#include "t/own.h"\n\n#include <map>\n#include <set>\n\n'
        '#include "t/a.h"\n#include "t/b.h"\n#include "t/c.h"  // Why.\n'
    )


def test_a_diff_for_litert_is_one_for_tensorflow_again():
    diff = '+++ b/tensorflow/lite/a.cc\n #include "tensorflow/compiler/mlir/lite/b.h"\n'
    diff += ' "//tensorflow/lite:c", "//tensorflow/lite", "m.tflite", tflite::X, "tflite"\n'
    assert "tensorflow" not in for_litert(diff) and '"tflite/converter/b.h"' in for_litert(diff)
    assert for_tensorflow(for_litert(diff)) == diff
