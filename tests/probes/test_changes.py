"""Which lines a change makes executable, and what shows that they ran."""

import ast

import pytest

from harness.probes.changes import ChangedCode
from harness.workers.python import probes

CPP = """\
// A comment.
#include "x.h"
#define WIDTH 4
namespace n {
const int kWidth = 4;
int Swap(int value,
         bool big) {
  /* Why. */
  if (big) {
    value += 1;
    value = Reverse(value,
                    WIDTH);
  } else {
    value -= 1;
  }
  switch (value) {
    case 1:
    case 2:
      return 0;
  }
  return value;
}
}  // namespace n
"""
PYTHON = """\
"What it is for."
import sys
WIDTH = 4

def swap(value, big=True):
    "What it does."
    # Why.
    if big:
        value += 1
        value = max(value,
                    WIDTH)
    else:
        value -= 1
    try:
        return value
    except ValueError:
        return 0
"""


def changed(path, text, old, new):
    assert old in text
    return ChangedCode(path, text.encode(), text.replace(old, new, 1).encode())


@pytest.mark.parametrize(
    ("old", "new", "executable", "declarations"),
    [
        ("A comment", "Another", (), ()),
        ("Why.", "Why\n not.", (), ()),
        ('"x.h"', '"y.h"', (), ()),
        ("WIDTH 4", "WIDTH 8", (), (3,)),
        ("kWidth = 4", "kWidth = 8", (), (5,)),
        ("bool big", "int big", (7,), ()),
        ("if (big)", "if (!big)", (9,), ()),
        ("WIDTH);", "2);", (12,), ()),
        ("case 1:", "case 3:", (17,), ()),
        ("    value += 1;\n", "", (10,), ()),
        ("    value -= 1;\n", "", (), (14,)),
        ("#define WIDTH 4\n", "", (), (3,)),
    ],
)
def test_the_changed_lines_of_cpp(old, new, executable, declarations):
    file = changed("x.cc", CPP, old, new).coverage({})
    assert (file.executable, file.declarations) == (executable, declarations)
    assert file.not_run == list(executable)


@pytest.mark.parametrize(
    ("old", "new", "call", "executable", "ran"),
    [
        ("What it does", "Other", "swap(1)", (), ()),
        ("# Why.", "# Why not.", "swap(1)", (), ()),
        ("import sys", "import os", "swap(1)", (), ()),
        ("WIDTH = 4", "WIDTH = 8", "swap(1)", (3,), (3,)),
        ("WIDTH = 4", "WIDTH = 8", "", (3,), ()),
        ("big=True", "big=False", "swap(1)", (5,), (5,)),
        ("big=True", "big=False", "", (5,), ()),
        ("  WIDTH)", "  2)", "swap(1)", (11,), (11,)),
        ("  WIDTH)", "  2)", "swap(1, False)", (11,), ()),
        ("    else:", "    elif 1:", "swap(1)", (12,), ()),
        ("-= 1", "-= 2", "swap(1, False)", (13,), (13,)),
        ("ValueError", "KeyError", "swap(1)", (16,), ()),
        ("        value += 1\n", "", "swap(1)", (9,), (9,)),
        ("        value += 1\n", "", "swap(1, False)", (9,), ()),
    ],
)
def test_a_python_line_counts_only_when_a_call_runs_it(old, new, call, executable, ran):
    code = changed("x.py", PYTHON, old, new)
    module = probes.with_probes(ast.parse(PYTHON.replace(old, new, 1)), code.probes)
    names = {}
    exec(compile(module, "x.py", "exec"), names)
    exec(call, names)
    file = code.coverage({"here": probes.take_probes_met()})
    assert (file.executable, file.ran.get("here", ())) == (executable, ran)
    assert names["__doc__"] == "What it is for."


def test_a_proto_has_only_declarations():
    text = "// A comment.\nmessage M {\n  int32 a = 1;\n}\n"
    assert changed("x.proto", text, "int32", "int64").coverage({}).declarations == (3,)
    assert changed("x.proto", text, "A comment", "More").coverage({}).declarations == ()
