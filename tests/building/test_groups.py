"""A file joins a group only if it will mean there what it means alone."""

import pytest

from harness.cpp.groups import form_groups
from harness.cpp.sources import TREE, TREE_INCLUDES, Sources

USER = "namespace tf {\nint Second(Thing thing) { return Width(thing) + kSize + ONE; }\n}\n"


def are_grouped(folder, first, second=USER, header=""):
    files = {"a.cc": first, "a.h": header, "b.cc": second}
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = Sources({TREE: [folder]}, TREE_INCLUDES)
    return bool(form_groups(sources, ["a.cc", "b.cc"], lambda _: 2, ["-DGIVEN"]))


@pytest.mark.parametrize(
    "first",
    [
        "namespace tf { namespace { int Width(Thing) { return 2; } } }",
        "namespace tf { static inline std::vector<int>\nWidth(const Thing& thing = {}); }",
        "template <class T>\nint Width(T) { return 2; }",
        "namespace tf {\nconstexpr int kSize = 4;\n}",
        'namespace tf { const char kSize[] = "{"; }',
        "namespace tf { int kSize{4}; }",
        "namespace tf { enum Kind { ZERO, kSize = 4 }; }",
        "namespace tf { struct Thing final : Base { int x; }; }",
        "namespace tf { using Thing = long; }",
        "namespace tf { typedef long Thing; }",
        "namespace tf { using other::Width; }",
        "namespace tf { void F() { /* } */ G('}'); } static int Width(int); }",
        "using namespace other;",
        '#define CONFIGURES_IT\n#include "header.h"',
        "#pragma pack(1)",
        '#include "tensorflow/lite/kernels/eigen_support.h"',
        "float Root(float x) { return sqrt(x); }",
    ],
)
def test_a_file_that_could_change_another_stays_apart(tmp_path, first):
    assert not are_grouped(tmp_path, first)
    assert not are_grouped(tmp_path, USER, first)


def test_a_qualified_use_counts_too(tmp_path):
    first = "namespace tf { static int Width(int); }"
    assert not are_grouped(tmp_path, first, "int F() { return tf::Width(1L); }")


@pytest.mark.parametrize(
    "first",
    [
        "namespace tf::add { static int Width(int); constexpr int kSize = 1; }",
        "namespace tf { int Thing::Width() { int kSize = 4; return kSize; } }",
        "namespace tf { int Shared(); }  // static int Width(int);",
        '#define GIVEN\n#include "header.h"\n#define ONE 2',
    ],
)
def test_files_that_cannot_meet_are_grouped(tmp_path, first):
    assert are_grouped(tmp_path, first)


def test_a_function_that_its_header_declares_is_no_clash(tmp_path):
    assert are_grouped(tmp_path, "namespace tf { int Width(Thing) {} }", header="int Width(Thing);")
